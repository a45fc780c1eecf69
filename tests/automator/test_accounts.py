import contextlib
import os
import sqlite3
import subprocess

import lxml.html
import pytest
from django.contrib.auth.models import Group, User
from django.test import Client

from automator import __version__
from automator.models import Token
from automator.tokens import issue_token
from processes.permissions import Role, role_of
from tests.support.people import ROLES, logged_in, person, words
from tests.support.server import MANAGE

PASSWORD = "purple monkey dishwasher"
USERS = "/admin/auth/user/"


def log_in(client, password=PASSWORD, name="ada", **options):
    return client.post("/admin/login/", {"username": name, "password": password}, **options)


def open_form(client, url):
    """Opens a page now. Gives a function that sends its form with some changes; None unticks a box."""
    form = lxml.html.fromstring(client.get(url).content).xpath("//main//form")[0]

    def send(**changes):
        fields = {name: value for name, value in (dict(form.form_values()) | changes).items() if value is not None}
        return client.post(url, fields, follow=True)

    return send


def save(client, user, **changes):
    return open_form(client, f"{USERS}{user.pk}/change/")(**changes)


@pytest.fixture
def ada(site):
    user = User.objects.create_user("ada", password=PASSWORD)
    user.groups.add(Group.objects.get(name="Viewers"))
    return user


def test_a_group_is_all_that_it_takes_to_log_in(ada, client):
    assert log_in(client).url == "/admin/"
    assert client.get("/admin/").status_code == 200


def test_a_user_with_no_role_is_told_so(ada, client):
    ada.groups.clear()

    assert "no role yet" in words(log_in(client))
    assert client.get("/admin/").status_code == 302


def test_wrong_passwords_are_slowed_more_and_more_but_never_for_long(ada, client, clock):
    assert [log_in(client, "wrong").status_code for _ in range(5)] == [200] * 5
    for seconds in (5, 10, 20, 40, 60, 60):
        refused = log_in(client)
        assert (refused.status_code, f"Try again in {seconds} seconds" in refused.content.decode()) == (429, True)
        clock.shift(seconds)
        assert log_in(client, "wrong").status_code == 200

    clock.shift(60)
    assert log_in(client).status_code == 302
    assert log_in(Client(), "wrong").status_code == 200


def test_a_stranger_delays_neither_a_known_browser_nor_another_address(ada, clock):
    known, stranger = Client(), Client()
    log_in(known)
    known.post("/admin/logout/")
    User.objects.create_user("eve", password=PASSWORD).groups.set(ada.groups.all())
    log_in(stranger, name="eve")
    for _ in range(5):
        log_in(Client(), "wrong")

    # Having logged in as somebody else makes no browser known.
    assert log_in(stranger).status_code == 429
    assert log_in(known).status_code == 302
    assert log_in(Client(), REMOTE_ADDR="127.0.0.2").status_code == 302


def test_an_administrator_adds_a_user_changes_their_role_and_password_and_deletes_them(site):
    admin = logged_in()
    admin.post(f"{USERS}add/", {"username": "ada", "password1": PASSWORD, "password2": PASSWORD, "role": "Operators"})
    ada = User.objects.get(username="ada")
    assert (role_of(ada), log_in(Client()).status_code) == (Role.OPERATOR, 302)

    save(admin, ada, role="Designers")
    new = dict.fromkeys(("password1", "password2"), PASSWORD[::-1])
    admin.post(f"{USERS}{ada.pk}/password/", new | {"usable_password": "true"})
    assert role_of(User.objects.get(username="ada")) == Role.DESIGNER
    assert log_in(Client(), PASSWORD[::-1]).status_code == 302

    admin.post(f"{USERS}{ada.pk}/delete/", {"post": "yes"})
    assert not User.objects.filter(username="ada").exists()


def test_a_lower_role_takes_away_the_first_administrators_full_rights(site):
    first = User.objects.create_superuser("admin")

    save(logged_in(), first, role="Viewers")

    assert role_of(User.objects.get(pk=first.pk)) == Role.VIEWER


def test_an_administrator_cannot_shut_themselves_out(site):
    admin, own = logged_in(), person()

    assert "changed successfully" in words(save(admin, own, role="Viewers", is_active=None))

    assert admin.post(f"{USERS}{own.pk}/delete/", {"post": "yes"}).status_code == 403
    assert role_of(User.objects.get(pk=own.pk)) == Role.ADMINISTRATOR


@pytest.mark.parametrize(("later", "role"), [({"is_active": None}, Role.NONE), ({"role": "Viewers"}, Role.VIEWER)])
def test_a_users_page_that_was_opened_earlier_undoes_no_later_change(site, later, role):
    admin, user = logged_in(), person("Designers")
    earlier_page = open_form(admin, f"{USERS}{user.pk}/change/")
    save(admin, user, **later)

    refused = earlier_page(email="designer@example.com")
    resent = dict(lxml.html.fromstring(refused.content).xpath("//main//form")[0].form_values())

    assert "Someone has changed this since you opened it" in words(refused)
    assert "Someone has changed this" in words(admin.post(f"{USERS}{user.pk}/change/", resent))
    assert (role_of(User.objects.get(pk=user.pk)), User.objects.get(pk=user.pk).email) == (role, "")


@pytest.mark.parametrize("is_own", [True, False])
def test_a_new_password_does_not_let_in_a_user_who_was_shut_out_while_it_was_hashed(ada, client, monkeypatch, is_own):
    log_in(client)
    admin, usual = logged_in(), User.set_password

    def set_password(user, password):
        User.objects.filter(pk=ada.pk).update(is_active=False)
        usual(user, password)

    monkeypatch.setattr(User, "set_password", set_password)
    send = open_form(client, "/admin/password_change/") if is_own else open_form(admin, f"{USERS}{ada.pk}/password/")
    send(
        old_password=PASSWORD,
        **dict.fromkeys(("password1", "password2", "new_password1", "new_password2"), PASSWORD[::-1]),
    )

    ada.refresh_from_db()
    assert (ada.check_password(PASSWORD[::-1]), ada.is_active) == (True, False)


@pytest.mark.parametrize("is_on_page", [True, False])
def test_a_user_who_is_let_in_again_has_none_of_their_old_logins_and_tokens(ada, client, is_on_page):
    admin, script = logged_in(), Client(headers={"Authorization": f"Bearer {issue_token(ada)}"})
    issue_token(person())
    log_in(client)

    def answers():
        return [client.get("/admin/").status_code, script.get("/api/runs").status_code]

    save(admin, ada, role="Operators")
    assert answers() == [200, 200]

    if is_on_page:
        save(admin, ada, is_active=None)
    else:
        User.objects.filter(pk=ada.pk).update(is_active=False)
    save(admin, ada, is_active="on")

    assert answers() == [302, 401]
    assert (admin.get("/admin/").status_code, Token.objects.get().user) == (200, person())
    assert log_in(client).status_code == 302


def test_reloading_after_new_token_makes_no_second_one(site):
    viewer, tokens = logged_in("Viewers"), "/admin/automator/token/"
    send = open_form(viewer, tokens)
    assert "Copy the token now" in words(send(name="nightly"))

    assert "was made already" in words(send(name="nightly"))
    assert Token.objects.count() == 1

    Token.objects.all().delete()
    send(name="nightly")
    open_form(viewer, tokens)(name="weekly")
    assert Token.objects.get().name == "weekly"


@pytest.mark.parametrize("arguments", [["--version"], ["version"], ["convert", "--version"]])
def test_the_version_is_automators_and_needs_no_home(tmp_path, arguments):
    environment = os.environ | {"AUTOMATOR_HOME": str(tmp_path / "home")}

    printed = subprocess.check_output([*MANAGE, *arguments], env=environment, text=True)

    assert (printed, list(tmp_path.iterdir())) == (f"Automator {__version__}\n", [])


def test_anybody_changes_their_own_password_but_not_to_a_weak_one(ada, client):
    log_in(client)

    def change_to(new):
        fields = {"old_password": PASSWORD, "new_password1": new, "new_password2": new}
        return words(client.post("/admin/password_change/", fields, follow=True))

    assert "too common" in change_to("password123")
    assert "Your password is changed." in change_to(PASSWORD[::-1])


def test_the_roles_are_made_by_whichever_command_comes_first(tmp_path):
    command = [*MANAGE, "createsuperuser", "--noinput", "--username", "ada", "--email", "ada@example.com"]
    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}

    subprocess.run(command, env=environment | {"AUTOMATOR_HOME": str(tmp_path)}, check=True)

    with contextlib.closing(sqlite3.connect(tmp_path / "automator.sqlite3")) as database:
        names = database.execute("SELECT username FROM auth_user UNION SELECT name FROM auth_group").fetchall()
    assert {name for (name,) in names} == {"ada", *ROLES}
