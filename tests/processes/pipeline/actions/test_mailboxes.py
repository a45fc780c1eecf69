"""Whole processes whose inputs are attachments."""

import contextlib
import itertools

import pytest
from imapclient import IMAPClient

from exports.common.errors import SettingError
from processes.lifecycle.interruptions import interrupt
from processes.models import Job, Load
from tests.processes.pipeline.actions.helpers import Crash, add_location, contents
from tests.support.dovecot import message

A, B = b"id\n1\n", b"id\n2\n"
THERE = "{path: '*/*.csv', location: there}"
APPEND = "[{path: all.csv, if_exists: append}]"


def test_each_attachment_is_a_load_and_one_that_is_sent_again_is_not_doubled(site, mailbox):
    add_location(site, mailbox)
    site.define(input=THERE, exports=APPEND)
    for content in (A, B, None, A):
        if content:
            mailbox.receive(message({"a.csv": content}))
        site.run()
    assert site.rows("all.csv") == [["id"], ["1"], ["2"]]
    assert Load.objects.exclude(sequence=None).count() == 2


def test_a_move_to_another_location_takes_only_its_attachment(site, mailbox):
    add_location(site, mailbox)
    mailbox.receive(message({"a.csv": A}))
    mailbox.receive(message({"a.csv": B, "cover.pdf": b"%PDF"}))
    site.define(input=THERE, after="[{move: input, to: old, location: default}]")
    assert site.run().state == "succeeded"
    assert (sorted(contents(site).values()), mailbox.messages()) == ([A, B], {"": [["a.csv", "cover.pdf"]]})


def test_a_message_that_failed_and_is_put_back_is_taken_by_the_next_run(site, mailbox):
    add_location(site, mailbox)
    mailbox.receive(message({"a.csv": A, "b.csv": b"id\nx\n"}))
    keys = {
        "input": "{path: '*/*.csv', location: there, each_file: true}",
        "exports": APPEND,
        "after": "[{move: input, to: done}]",
        "on_failure": "[{move: input, to: failed}]",
    }
    site.define(layout="{num_header_lines: 1, fields: {id: integer}}", **keys)
    assert (site.run().state, set(mailbox.messages())) == ("failed", {"done", "failed"})

    mailbox.client.select("INBOX.failed")
    mailbox.client.uid("MOVE", "1:*", "INBOX")
    site.define(layout="{num_header_lines: 1, fields: {id: text}}", **keys)

    assert (site.run().state, site.rows("all.csv")) == ("succeeded", [["id"], ["1"], ["x"]])
    assert mailbox.messages() == {"done": [["a.csv", "b.csv"]]}


def test_a_crash_after_any_change_to_the_mailbox_neither_loses_nor_doubles(site, mailbox, monkeypatch):
    add_location(site, mailbox)
    site.define(input=THERE, exports=APPEND, after="[{move: input, to: done}]")
    left = 0

    def counted(change):
        def step(*arguments, **keywords):
            nonlocal left
            change(*arguments, **keywords)
            if (left := left - 1) == 0:
                raise Crash

        return step

    for name in ("append", "add_flags", "remove_flags", "move"):
        monkeypatch.setattr(IMAPClient, name, counted(getattr(IMAPClient, name)))
    for steps in itertools.count(1):
        a, b, c = (b"id\n%d\n" % (steps * 3 - back) for back in (2, 1, 0))
        mailbox.receive(message({"a.csv": a, "b.csv": b}))
        mailbox.receive(message({"a.csv": c}))
        left, run = steps, site.start()
        with contextlib.suppress(Crash):
            site.settle()
        if was_killed := left == 0:
            interrupt(Job.objects.get(state="running"), "Killed.")
        site.settle(run)

        # A crash may leave the removal of a deleted message to the server.
        mailbox.client.noop()
        mailbox.client.expunge()
        assert (run.state, mailbox.messages()) == (
            "succeeded",
            {"done": [["a.csv"]] * steps + [["a.csv", "b.csv"]] * steps},
        )
        assert site.rows("all.csv")[1:] == [[str(number + 1)] for number in range(steps * 3)]
        if not was_killed:
            break
    assert steps == 6


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"input": "{path: '*.csv', location: mail}"}, r"input.path: .* write \*/\*\.csv"),
        ({"exports": "[{path: a.csv, location: mail}]"}, r"exports\[0\].location: A mailbox takes no files"),
        ({"after": "[{move: input, to: old, location: mail}]"}, r"after\[0\].location: A mailbox takes no files"),
        ({"input": "{path: '*/a.csv', location: mail}", "after": "[{copy: input, to: old}]"}, "takes no files"),
        ({"input": "{path: '**/a.csv', location: mail}", "after": "[{move: input, to: old}]"}, "would read again"),
    ],
)
def test_what_a_mailbox_cannot_do_is_refused_on_save(site, keys, error):
    site.apply("locations: [{name: mail, root: 'imaps://me@127.0.0.1:9/INBOX', senders: '*'}]")
    with pytest.raises(SettingError, match=error):
        site.define(**keys)


def test_a_mailbox_must_say_whose_mail_it_takes(site):
    with pytest.raises(SettingError, match="senders: Anybody can write"):
        site.apply("locations: [{name: mail, root: 'imaps://me@127.0.0.1:9/INBOX'}]")


@pytest.mark.parametrize("layout", ["{num_header_lines: 1}", "none"])
def test_an_attachment_does_not_replace_the_output_of_an_earlier_one_of_its_name(site, mailbox, layout):
    add_location(site, mailbox)
    keys = {"exports": "['out/&[input.name]']", "after": "[{move: input, to: done}]", "layout": layout}
    site.define(input="{path: '*/*.csv', location: there, each_file: true}", **keys)
    for content in (A, B):
        mailbox.receive(message({"a.csv": content}))
        run = site.run()
    assert (run.jobs.get().held_for, site.rows("out/a.csv")) == ("superseded", [["id"], ["1"]])
    assert ("append" in run.jobs.get().error) is (layout != "none")
