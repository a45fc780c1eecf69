"""Works the designer with a mouse, aiming at the sample's text as a person does."""

from playwright.sync_api import expect

# Scrolls to the first line that has a text, and gives the box in which that text is drawn.
FIND = """async (text) => {
  const sheet = document.querySelector(".sheet");
  const find = () => [...sheet.querySelectorAll(".text")].find((each) => each.textContent.includes(text));
  const frame = () => new Promise(requestAnimationFrame);
  const scroll = (top) => ((sheet.scrollTop = top), frame().then(frame));
  for (let top = 0; !find() && top < sheet.scrollHeight; top += 300) await scroll(top);
  const top = find().closest(".printed").offsetTop;
  if (top < sheet.scrollTop || top > sheet.scrollTop + sheet.clientHeight - 140) await scroll(top - 60);
  const range = document.createRange();
  range.setStart(find().firstChild, find().textContent.indexOf(text));
  range.setEnd(find().firstChild, range.startOffset + text.length);
  return range.getBoundingClientRect().toJSON();
}"""


class Designer:
    def __init__(self, page):
        self.page, self.root = page, page.locator(".designer")
        self.counters, self.advice = self.root.locator(".counters"), self.root.locator(".advice")

    def wait(self):
        """Until no edit is on its way."""
        expect(self.root).to_have_attribute("aria-busy", "false")

    def line(self, text):
        return self.root.locator(".printed").filter(has_text=text).first

    def box(self, text):
        self.wait()
        self.root.locator(".sheet").scroll_into_view_if_needed()
        return self.page.evaluate(FIND, text)

    def click(self, text, **options):
        box = self.box(text)
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, **options)

    def press(self, name):
        self.root.get_by_role("button", name=name, exact=True).first.click()
        self.wait()

    def mark(self, text, kind):
        self.click(text)
        self.press(kind)

    def drag(self, start, end, y):
        self.page.mouse.move(start, y)
        self.page.mouse.down()
        self.page.mouse.move(end, y, steps=3)
        self.page.mouse.up()
        self.wait()

    def drag_over(self, text):
        box = self.box(text)
        self.drag(box["left"] + 1, box["right"] - 1, box["y"] + box["height"] / 2)

    def drag_edge(self, name, edge, characters):
        handle = self.root.locator(f'.name[data-name="{name}"] .edge.{edge}').bounding_box()
        pitch = self.root.locator(".ruler > span").first.bounding_box()["width"] / 10
        x = handle["x"] + handle["width"] / 2
        self.drag(x, x + characters * pitch, handle["y"] + 10)

    def name(self, text):
        """Type over the name that is selected."""
        expect(self.root.locator(".name.chosen input")).to_be_focused()
        self.page.keyboard.type(text)
        self.page.keyboard.press("Enter")
        self.wait()

    def expect_rows(self, names, rows):
        expect(self.root.locator(".read-rows th strong")).to_have_text(names)
        expect(self.root.locator(".read-rows td[tabindex]")).to_have_text([cell for row in rows for cell in row])
