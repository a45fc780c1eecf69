"""Lets the suite of all locations run on a mailbox: each file comes in a message of its own."""

import posixpath
from dataclasses import replace

from exports.locations.mail_folders import KEY, _remembered
from tests.support.dovecot import attached, message

NO_MESSAGE = "20270104-063000-00000000"


class MailPlace:
    def __init__(self, mailbox):
        self.mailbox, self.address, self.relay = mailbox, mailbox.address, mailbox.relay
        self.files = {}

    def put(self, path, content=b""):
        if path in self.files:
            [old] = (file for _, file in self.mailbox.stored() if file.name.startswith(self.files[path]))
            old.unlink()
        folder, name = posixpath.split(path)
        self.files[path] = self.mailbox.receive(message({name: content}), folder).name

    def contents(self):
        return {
            posixpath.join(folder, name): content
            for folder, file in self.mailbox.stored()
            for name, content in attached(file).items()
        }


class WithoutMessages:
    """A mailbox's store, with the message's own folder left out of each path."""

    def __init__(self, store):
        self.store = store

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()

    def scan(self, wants_file, wants_folder):
        # As for the other kinds, all of a listing comes from the server.
        _remembered.cache_clear()
        for file in self.store.scan(
            lambda path: wants_file(_short(path)), lambda path: _is_message(path) or wants_folder(path)
        ):
            yield replace(file, path=_short(file.path))

    def stat(self, path):
        return self.store.stat(self._full(path))

    def fetch(self, path, scratch):
        return self.store.fetch(self._full(path), scratch)

    def create(self, path, scratch):
        return self.store.create(path, scratch)

    def rename(self, path, to):
        self.store.rename(self._full(path), to)

    def delete(self, path):
        self.store.delete(self._full(path))

    def _full(self, path):
        folder, name = posixpath.split(path)
        found = self.store.scan(lambda each: _short(each) == path, lambda each: True)
        return next((file.path for file in found), posixpath.join(folder, NO_MESSAGE, name))


def _is_message(path):
    return KEY.fullmatch(posixpath.basename(path))


def _short(path):
    *folders, _, name = path.split("/")
    return "/".join([*folders, name])
