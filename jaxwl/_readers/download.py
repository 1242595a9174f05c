"""Official TU data sets, fetched once into the user's cache."""

import os
import re
import zipfile
import zlib
from pathlib import Path

from jaxwl._core.errors import InputError
from jaxwl._readers.files import list_files
from jaxwl._readers.tu import is_indicator

TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
_TIMEOUT_SECONDS = 30


def fetch_tu(name: str) -> Path:
    """The zip of the set `name`. JAXWL_TU_URL names a mirror, and JAXWL_TU_CACHE another cache folder."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
        raise InputError(f"tu:{name}: is not the name of a TU data set, such as tu:MUTAG")

    import platformdirs

    folder = Path(os.environ.get("JAXWL_TU_CACHE") or platformdirs.user_cache_path("jaxwl") / "tu")
    if (path := folder / f"{name}.zip").exists():
        return path

    import pooch
    import requests

    url = f"{(os.environ.get('JAXWL_TU_URL') or TU_URL).rstrip('/')}/{name}.zip"

    def download(url: str, temporary: str, _: object) -> None:
        # The sets have no published checksums. Pooch keeps the file only if this check passes.
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, temporary, None)
        files = list_files(Path(temporary), Path(temporary))
        with zipfile.ZipFile(temporary) as archive:
            if archive.testzip() or not any(map(is_indicator, files)):
                raise zipfile.BadZipFile

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        pooch.retrieve(url, None, path.name, folder, downloader=download)
    except requests.HTTPError as error:
        cause = f"answered {getattr(error.response, 'status_code', None)}; check the name, whose letter case matters"
        raise InputError(f"tu:{name}: {url} {cause}") from error
    except requests.RequestException as error:
        raise InputError(
            f"tu:{name}: the download of {url} failed ({type(error).__name__}); try again, or fetch it yourself"
        ) from error
    except (InputError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"tu:{name}: {url} is damaged or is no TU data set; nothing was kept") from error
    finally:
        logger.setLevel(level)
    return path
