"""What every topic builds on: models, training loops and compilation."""
