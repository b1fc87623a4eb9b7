from rlcourse.cli import main

main(prog_name="rlcourse")
