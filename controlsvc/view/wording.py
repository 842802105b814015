"""Puts the daemon's advice, which is written for programs, in the words of the page."""

import re

# What is said; then what a page says that has the arm's buttons, and one that has not.
_BUTTONS = (
    ("send clear_fault and enable", "press Clear fault and Enable", "have it cleared"),
    ("send stop and enable", "press STOP and Enable", "have the arm stopped and enabled"),
    ("send enable", "press Enable", "have it enabled"),
    ("send take_control with force", "press Take over", "have it taken over"),
    ("send take_control", "press Take control", "start the command anew"),
    ("call enable or take_control", "press Take over", "start the command anew"),
    ("begin again with enable", "press Take control", "start the command anew"),
    ("send the command again", "press Take control", "try again"),
    ("move it there first", "press Rest first", "have it moved there first"),
    ("disable(?: it)? with force", "press Disable", "have it disabled"),
    ("guide the arm out in freedrive", "press Freedrive and guide the arm out", "free the arm"),
)
_OTHERS = (
    ("anyone may send stop", "STOP always works"),
    ("go round with move_joints", "go round by jogging joints"),
    ("weigh it, or use set_payload", "take it off, or declare it as the payload"),
    ("from before set_gravity, which was sent", "from before a change that was made"),
    ("; or use allow_contact, if they are meant to touch", ""),
    ("; `inputs` in the state tells which it is", ""),
    (" Send teleoperate first[^.]*.", ""),
    ("move the object, or release it; grasp with[^.]*", "have the program that made it end it"),
)


def in_page_words(text: str, has_buttons: bool) -> str:
    ours = [(said, able if has_buttons else unable) for said, able, unable in _BUTTONS]
    for said, words in (*ours, *_OTHERS):
        text = re.sub(said[:1].upper() + said[1:], words[:1].upper() + words[1:], text)
        text = re.sub(said, words, text)
    return text
