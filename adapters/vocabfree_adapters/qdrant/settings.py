"""Where a Qdrant store is, and how to talk to it. No message repeats a URL, which may hold a secret."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, SecretStr

from vocabfree.errors import SettingsError
from vocabfree_adapters.hosts import is_loopback

Quantization = Literal["int8", "binary"]

LOCAL_COLLECTION = "vocabfree"
_LOCAL_SCHEME = "qdrant+file://"
_SERVER_URL = re.compile(
    r"qdrant\+(?P<server>https?://(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(:(?P<port>\d{1,5}))?(/[\w~-][\w.~-]*)*)"
    r"/(?P<collection>[^/]+)/?",
    re.IGNORECASE | re.ASCII,
)
_COLLECTION_NAME = re.compile(r'(?!\.\.?$)[^<>:"/\\|?*\x00-\x1f]{1,255}')


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    shards: PositiveInt | None
    replicas: PositiveInt | None
    write_consistency: PositiveInt | None
    quantization: Quantization | None
    oversampling: float = Field(ge=1, allow_inf_nan=False)
    hnsw_ef: PositiveInt
    timeout: PositiveInt
    retries: NonNegativeInt
    batch_size: PositiveInt
    batch_bytes: PositiveInt
    query_batch_size: PositiveInt


class Server(NamedTuple):
    url: str
    collection: str
    api_key: SecretStr | None
    loopback: bool


def parse_location(location: str, api_key: str | None) -> Server | Path:
    if location.startswith(_LOCAL_SCHEME) and (folder := location.removeprefix(_LOCAL_SCHEME)):
        return Path(folder).expanduser().resolve()
    if re.search(r"[@?#]", location):
        raise SettingsError(
            "A Qdrant URL takes no user, password or query. Give the key in QDRANT_API_KEY or QdrantStore(api_key=...)."
        )
    url = _SERVER_URL.fullmatch(location)
    if url is None or not 0 < int(url["port"] or 1) < 65536:
        raise SettingsError("A Qdrant URL is qdrant+http(s)://host:port/collection or qdrant+file://folder.")
    collection = unquote(url["collection"])
    if not _COLLECTION_NAME.fullmatch(collection):
        raise SettingsError('A Qdrant collection name has 1 to 255 characters, and none of < > : " / \\ | ? *')
    key, loopback = _checked_key(api_key), is_loopback(url["host"])
    if key and not loopback and not url["server"].lower().startswith("https:"):
        raise SettingsError(
            f"The Qdrant API key would travel to {url['host']} in clear. Use qdrant+https://, or if this server needs "
            'no key, unset QDRANT_API_KEY or pass api_key="".'
        )
    return Server(url["server"], collection, key, loopback)


def _checked_key(api_key: str | None) -> SecretStr | None:
    key = (os.environ.get("QDRANT_API_KEY", "") if api_key is None else api_key).strip()
    if not (key.isascii() and key.isprintable()):
        raise SettingsError("The Qdrant API key holds a character that an HTTP header cannot carry. Copy it again.")
    return SecretStr(key) if key else None
