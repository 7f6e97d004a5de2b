"""Files from huggingface.co."""

from pathlib import Path

import huggingface_hub

from models.common import ZooError


class DownloadError(ZooError):
    pass


def download(repository: str, file: str) -> Path:
    """The file's place in Hugging Face's cache. Only the first call for it needs the network."""
    cached = huggingface_hub.try_to_load_from_cache(repository, file)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # The download itself retries for minutes. This asks once, so a machine with no network hears at once.
        url = huggingface_hub.hf_hub_url(repository, file)
        huggingface_hub.get_hf_file_metadata(url, timeout=huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except (
        Exception
    ) as error:  # The client passes on the errors of its HTTP library, which is its own business.
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise DownloadError(f"could not download {file} of {repository}: {reason}") from error
