"""The keys under which Automator's own kinds of job are stored in `Job.handler`."""

# These two only read, and leave a report.
REHEARSAL = "automator.rehearsal"
TRACE = "automator.trace"
INQUIRIES = (REHEARSAL, TRACE)

PROJECT = "automator.project"
BATCH = "automator.batch"
ON_FAILURE = "automator.on_failure"
UNDO = "automator.undo"
TIDY_UP = "automator.settle"
REPAIR = "automator.repair"
REVIEW = "automator.review"
