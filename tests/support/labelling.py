"""Using the labelling page with nothing but the keyboard."""

from playwright.sync_api import expect


def current(page):
    """The prompt on screen, once it can be answered."""
    expect(page.locator("#task:not([hidden]) #questions:not([inert])")).to_be_visible()
    return page.locator("#item .text").first.text_content()


def answer(page, *keys):
    """Press the keys, wait until the server has the result, and return the item's prompt."""
    prompt = current(page)
    with page.expect_response("**/assignments/**"):
        for key in keys:
            page.keyboard.press(key)
    expect(page.locator("#saved")).to_have_text("All saved")
    return prompt


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        focused = page.evaluate(
            "document.activeElement.matches('a, button') && document.activeElement.textContent"
        )
        if focused and text in focused:
            return
    raise AssertionError(f'The keyboard cannot reach "{text}".')


def begin(page):
    for button in ("I agree to take part", "I have read the guidelines"):
        expect(page.get_by_role("button", name=button)).to_be_visible()
        tab_to(page, button)
        page.keyboard.press("Enter")
    return page
