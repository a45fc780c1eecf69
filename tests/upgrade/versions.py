"""The two sides of an upgrade: a released version behind its driver, and today's server as its users see it."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import requests

from tests.support.requirements import cannot_run
from tests.support.server import ADMIN_PASSWORD, MANAGE, Server

HERE = Path(__file__).resolve().parent


class Release:
    """`release.work(process="a")` calls the driver's function of that name."""

    def __init__(self, commit, driver, folder, environment):
        archive = subprocess.run(["git", "archive", commit], cwd=HERE.parents[1], capture_output=True)
        if archive.returncode:
            cannot_run(f"Fetch the released commit {commit}. {archive.stderr.decode()}")
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        self.process = subprocess.Popen(
            [sys.executable, HERE / "drivers" / driver, folder],
            # The path comes before an editable install of today's code.
            env=environment | {"PYTHONPATH": str(folder)},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, name):
        return functools.partial(self._call, name)

    def _call(self, name, **arguments):
        print(json.dumps([name, arguments]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def close(self):
        self.process.communicate(timeout=60)


class Today:
    def __init__(self, token, environment, log):
        self.environment = environment
        self.server = Server(["serve", "--port", "0", "--workers", "2"], environment, log)
        self.program, self.browser = requests.Session(), requests.Session()
        self.program.trust_env = self.browser.trust_env = False
        self.program.headers["Authorization"] = f"Bearer {token}"

    @functools.cached_property
    def url(self):
        return self.server.url

    def get(self, path):
        return self._json(self.program.get(f"{self.url}/api/{path}"))

    def list(self, path, **narrowed):
        page = self._json(self.program.get(f"{self.url}/api/{path}", params=narrowed | {"limit": 1000}))
        assert page["next"] is None
        return sorted(page["items"], key=lambda item: item["id"])

    def post(self, path, **body):
        return self._json(self.program.post(f"{self.url}/api/{path}", json=body))

    def log_in(self):
        self.page("login/")
        form = {"username": "admin", "password": ADMIN_PASSWORD}
        form["csrfmiddlewaretoken"] = self.browser.cookies["csrftoken"]
        assert self.browser.post(f"{self.url}/admin/login/", form, allow_redirects=False).status_code == 302

    def page(self, path):
        answer = self.browser.get(f"{self.url}/admin/{path}", allow_redirects=False)
        assert answer.status_code == 200, f"The page {path} answers {answer.status_code}."
        return answer.text

    def command(self, *arguments):
        done = subprocess.run([*MANAGE, *arguments], env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def close(self):
        self.server.kill()
        print(self.server.output)

    @staticmethod
    def _json(answer):
        assert answer.ok, f"{answer.url} answers {answer.status_code}: {answer.text}"
        return answer.json()


def environment_for(home, database_url):
    own = {"AUTOMATOR_HOME": str(home), "AUTOMATOR_ADMIN_PASSWORD": ADMIN_PASSWORD, "DATABASE_URL": database_url}
    return os.environ | own
