"""Takes out of a caption what is not language, and prepares it for the tagger."""

import html
import re
import unicodedata

MAX_CHARACTERS = 1000

_EXTENSION = r"\.(?:avif|bmp|eps|gif|heic|html?|jpe?g|mp4|pdf|png|psd|svg|tiff?|webp)\b"
_NOISE = re.compile(
    r"""(?:\bhttps?://|\bwww\.)\S+
    | (?<!\S)(?:\S+@\S+|\S+\.(?:com|net|org|co\.uk)\b\S*|@\w+|/?[ru]/\w+)
    | <[^<>]{0,200}> | \{[^{}]{0,40}\} | \[[^\[\]]{0,20}\] | ⟨[^⟨⟩]{0,40}⟩
    | \b\d{3,}\ ?[x\u00d7]\ ?\d{3,}\b
    | \b(?:close\ ?-?\ ?ups?|(?:high|low|wide)\ angle(?=\ (?:view|shot)))\b
    | \b(?:royalty[ -]free|stock\ (?:photo|image|picture|vector|illustration|footage|video)\w*)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FILE_NAME = re.compile(rf"(?<!\S)(\S*?){_EXTENSION}", re.IGNORECASE)
_INVISIBLE = re.compile("[\0-\x08\x0e-\x1f\xad\u200b-\u200f\ufe0f\ufeff\ud800-\udfff]")
_WORD = re.compile(r"[^\W_]+")


def clean(text: str) -> str:
    """The text without URLs, placeholders and file extensions, and cut to `MAX_CHARACTERS`."""
    if len(text) > MAX_CHARACTERS:
        text = text[: MAX_CHARACTERS + 1].rpartition(" ")[0]
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", html.unescape(text))).replace("\u2019", "'")
    # The comma keeps the words on either side of the gap from joining into one name.
    text = _NOISE.sub(" , ", text)
    text = _FILE_NAME.sub(lambda name: re.sub(r"[-/\\+]", " ", name[1]) + " , ", text)
    return " ".join(text.replace("_", " ").replace("#", " , ").split()).strip(", ")


def is_code(word: str) -> bool:
    """Whether the word's capitals mean something wherever it stands: M8, TT, iPhone."""
    return any(letter.isupper() for letter in word[1:]) or (word != word.lower() and any(map(str.isdigit, word)))


def lower_headline(text: str) -> str:
    """Title Case and ALL CAPS in lower case, as the tagger takes each capitalised word for a proper noun."""
    words = _WORD.findall(text)
    long_words = [word for word in words if len(word) > 3 and word.isalpha()]
    if text[:1].islower() or sum(word[0].isupper() for word in long_words) < 0.8 * len(long_words):
        return text
    shouted = text.isupper() and (len(long_words) > 0 or len(words) > 3)
    is_product = len(words) <= 5 and any(word.isdigit() for word in words[1:])  # Tesla Model 3
    if is_product and not shouted:
        return text
    return _WORD.sub(lambda word: word[0] if is_code(word[0]) and not shouted else lower_case(word[0]), text)


def lower_case(word: str) -> str:
    """Unlike with `str.lower`, one letter stays one letter, so positions still match the text as typed."""
    return "".join(letter.lower()[0] for letter in word)
