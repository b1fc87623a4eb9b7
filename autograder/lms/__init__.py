"""Read and fill in the grade files of Canvas, Moodle, Blackboard and Brightspace."""
