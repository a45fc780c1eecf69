"""A fixed-width export on its page."""

from processes.definitions.files import dump_data
from processes.models import Export, Layout
from tests.processes.loads.test_fixed_width import define


def test_the_form_follows_a_renamed_layout_and_shows_a_fault_at_its_value(site, admin):
    define(site)
    admin.open(Layout.objects.get(name="pay")).send(name="bank")
    page = admin.open(Export.objects.get())

    refused = page.send(trailer_values__1__value="sum(")
    saved = page.send(trailer_values__1__value="max(amount)")

    assert (list(refused.errors), saved.errors) == (["trailer_values-1-"], {})
    export = dump_data()["processes"][0]["projects"][0]["exports"][0]
    assert (export["layout"], export["trailer_values"]["total"]) == ("bank", "max(amount)")
    assert "is used by orders" in admin.open(Layout.objects.get(name="bank"), "delete").text
