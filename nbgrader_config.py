"""This repository is a stock nbgrader course: solutions/ is its source, notebooks/ its release."""

from pathlib import Path

from autograder.stock import configure

c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "rlcourse"
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
c.CourseDirectory.source_directory = "solutions"
c.CourseDirectory.release_directory = "notebooks"
configure(c)
