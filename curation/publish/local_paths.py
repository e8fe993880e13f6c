"""Tell an absolute path on someone's disk from a URL, a ROS topic, an HDF5 key and ordinary text."""

import re

MAY_HOLD_A_PATH = r"""(^|[\s"'`(\[=,:]|\\n)(\\?/\w|\\{2,4}\w)|\b[A-Za-z]:[\\/]|file:\\?/"""
"""A first sieve that Arrow can run."""

_URL = re.compile(r"""\b(?!file:)[a-z][a-z0-9+]{1,15}://[^\s"'<>]*""")
_START = r"""(?:(?<![^\s"'`(\[=,:])|(?<=\\n))"""
_NOT_A_LINK = r"""(?<!\]\()(?<!href=")(?<!src=")(?!/path/to/)"""
_NAME = r"""[^\s/\\"'`<>|*?()\[\],:=]+"""
_SPACED_NAME = r"""[^\n/\\"'`<>|*?]+"""
_SUFFIX = (
    r"\.(?i:png|jpe?g|webp|bmp|gif|tiff?|ppm|pgm|avif|exr|mp4|avi|mov|mkv|obj|stl|ply|glb|gltf|dae|usd[acz]?|urdf|xml"
    r"|np[yz]|pkl|pickle|h5|hdf5|parquet|arrow|csv|tsv|jsonl?|ya?ml|txt|log|bag|mcap|db3|pth?|ckpt|py|ipynb|zip|tar)\b"
)
_DISKS = "home|Users|scratch|mnt|tmp|Volumes|gpfs|lustre|nfs|var/folders|private/(?:var|tmp)"
_FORMS = (
    rf"/(?:{_DISKS})(?:/{_NAME})+",
    # Anywhere else, only a file's suffix tells a path from a topic such as /camera/color/image_raw.
    rf"{_NOT_A_LINK}(?:/{_NAME}){{2,}}{_SUFFIX}",
    rf"""(?<![^"'`]){_NOT_A_LINK}/{_NAME}(?:/{_SPACED_NAME})+{_SUFFIX}(?![^"'`])""",
    rf"file:/+(?:[A-Za-z]:)?(?:/{_NAME})+",
    rf"[A-Za-z]:(?!\\n)(?:\\{{1,2}}|/){_SPACED_NAME}(?:(?:\\{{1,2}}|/){_NAME})+",  # in JSON, "A:\n" is a line break
    rf"(?:[A-Za-z]:|\\{{2,4}}{_NAME})(?:(?:\\{{1,2}}|/){_NAME})+{_SUFFIX}",
)
_LOCAL_PATH = re.compile(f"{_START}(?:{'|'.join(_FORMS)})")


def find_local_path(text: str) -> str | None:
    found = _LOCAL_PATH.search(_URL.sub("URL", text.replace("\\/", "/")))
    return found[0] if found else None
