"""The keys under which Automator's own kinds of job are stored in `Job.handler`."""

PROJECT = "automator.project"
BATCH = "automator.batch"
ON_FAILURE = "automator.on_failure"
UNDO = "automator.undo"
TIDY_UP = "automator.settle"
