"""Which parts of a message are files, what they are called, and who sent them."""

import pytest

from exports.common.errors import SettingError
from exports.locations.attachments import attachments_in
from exports.locations.senders import is_among, parse_senders, sender_in


def mail(*parts, end=b"--x--\r\n"):
    head = b"From: a@b.example\r\nContent-Type: multipart/mixed; boundary=x\r\n\r\n"
    return head + b"".join(b"--x\r\n" + each + b"\r\n" for each in parts) + end


def part(parameters=b"filename=a.csv", body=b"1", more=b""):
    return more + b"Content-Disposition: attachment; " + parameters + b"\r\n\r\n" + body


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (b"filename*=utf-8''M%C3%A4rz.csv", "März.csv"),
        (b"filename*0*=iso-8859-1''M%E4;\r\n filename*1=rz.csv", "März.csv"),
        (b'filename="=?UTF-8?B?TcOk?=\r\n =?UTF-8?Q?rz=2Ecsv?="', "März.csv"),
        (b'filename="=?iso-8859-1?Q?M=E4rz?=.csv"', "März.csv"),
        ('filename="März.csv"'.encode(), "März.csv"),
        ('filename="Ma\u0308rz.csv"'.encode(), "März.csv"),
        (b'filename="M\xe4rz.csv"', "März.csv"),
        (b'filename="a long\r\n name.csv"', "a long name.csv"),
        (b'filename="=?nothing?Q?a?=.csv"', "=_nothing_Q_a_=.csv"),
        (b'filename="../../etc/a.csv"', "a.csv"),
        (b'filename="C:\\\\Users\\\\a.csv"', "a.csv"),
        (b"filename*=utf-8''..%2F..%2Fa%00%0D%0A.csv", "a___.csv"),
        (b"filename*=utf-8''a%E2%80%AEvsc.exe", "a_vsc.exe"),
        (b'filename=".automator-1.csv"', "automator-1.csv"),
        (b'filename="NUL.csv"', "_NUL.csv"),
        (b'filename=".."', "attachment.txt"),
        (b"size=1", "attachment.txt"),
        (b"filename=" + "ä".encode() * 500 + b".csv.gz", "ä" * 86 + ".csv.gz"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_name_is_decoded_and_made_safe(written, name):
    assert [each.name for each in attachments_in(mail(part(written)))] == [name]


def test_attachments_of_one_name_are_numbered():
    names = [b"a.csv", b"x/A.csv", b"a (2).csv", b"a.csv"]
    found = attachments_in(mail(*(part(b'filename="%s"' % name) for name in names)))
    assert [each.name for each in found] == ["a.csv", "A (2).csv", "a (2) (2).csv", "a (3).csv"]


def test_the_text_its_pictures_and_a_signature_are_no_files_but_what_is_forwarded_is():
    found = attachments_in(
        mail(
            b"Content-Type: text/html\r\n\r\nHello",
            b"Content-Type: image/png; name=logo.png\r\nContent-ID: <1>\r\n\r\npng",
            part(b"filename=smime.p7s", more=b"Content-Type: application/pkcs7-signature\r\n"),
            b"Content-Type: text/csv\r\nContent-Disposition: inline; filename=a.csv\r\n\r\n1\r\n\xe4",
            b"Content-Type: message/rfc822\r\n\r\n"
            + part(b"filename=b.csv", b"Mg==", b"Content-Transfer-Encoding: Base64 \r\n"),
        )
    )
    assert [(each.name, each.content, each.is_damaged) for each in found] == [
        ("a.csv", b"1\r\n\xe4", False),
        ("b.csv", b"2", False),
    ]


@pytest.mark.parametrize(
    ("last", "end"),
    [
        (part(), b""),
        (part(body=b"MTIzN", more=b"Content-Transfer-Encoding: base64\r\n"), b"--x--"),
        (part(more=b"Content-Transfer-Encoding: x-gzip\r\n"), b"--x--"),
    ],
    ids=["cut off", "bad base64", "unknown encoding"],
)
def test_an_attachment_that_may_not_be_whole_is_damaged(last, end):
    assert [each.is_damaged for each in attachments_in(mail(part(), last, end=end))] == [False, True]


@pytest.mark.parametrize(
    ("header", "is_taken"),
    [
        ("Reports@Bank.example", True),
        ('"Bank, The (Reports)" <reports@bank.example>', True),
        ("Bank, Inc. <reports@bank.example>", True),
        ("reports@bank.example <reports@bank.example>", True),
        ("reports@bank.example (The Bank)", True),
        ("=?utf-8?Q?B=C3=A4nk?= <anyone@branch.example>", True),
        ("other@bank.example", False),
        ('"reports@bank.example" <a@elsewhere.example>', False),
        ("reports@bank.example <a@elsewhere.example>", False),
        ('"Bank <reports@bank.example>" <a@elsewhere.example>', False),
        ("a@elsewhere.example (<reports@bank.example>)", False),
        ("=?utf-8?Q?=3Creports@bank.example=3E?= <a@elsewhere.example>", False),
        ("<reports@bank.example> <a@elsewhere.example>", False),
        ("a@elsewhere.example, <reports@bank.example>", False),
        ('"reports@bank.example"@elsewhere.example', False),
        ("reports@bank.example.elsewhere.example", False),
        ("reports@ban\u212a.example", False),
        ("a@notbranch.example", False),
        ("a@sub.branch.example", False),
        ("", False),
    ],
)
def test_only_the_senders_own_address_counts(header, is_taken):
    assert is_among(sender_in([header]), parse_senders("reports@bank.example; *@Branch.example")) == is_taken
    assert is_among(sender_in([header]), parse_senders("*"))


def test_a_message_with_two_senders_has_none():
    assert sender_in(["reports@bank.example", "a@elsewhere.example"]) == ""


@pytest.mark.parametrize("text", ["bank.example", "Bank <a@bank.example>", "a*@bank.example", "@"])
def test_a_sender_that_could_match_nothing_is_refused(text):
    with pytest.raises(SettingError, match="is no address"):
        parse_senders(text)
