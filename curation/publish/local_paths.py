"""Tell an absolute path on someone's disk from a URL, a ROS topic, an HDF5 key and ordinary text."""

import re

MAY_HOLD_A_PATH = r"""(^|[\s"'`(\[{=,:;|>]|\\n)(\\?/\w|\\{2,4}\w)|\b[A-Za-z]:[\\/]|file:\\?/"""
"""A first sieve that Arrow can run."""

_URL = re.compile(r"""\b(?!file:)[a-z][a-z0-9+]{1,15}://[^\s"'<>]*""")
_START = r"""(?:(?<![^\s"'`(\[{=,:;|])|(?<=\\n)|(?<=>)(?=[^<>\n]{1,500}</))"""
_NOT_A_LINK = r"""(?<!\]\()(?<!href=")(?<!src=")(?!/path/to/)"""
_NAME = r"""[^\s/\\"'`<>|*?()\[\],:=]+"""
_SPACED_NAME = r"""[^\n/\\"'`<>|*?]+"""
_SUFFIX = (
    r"\.(?i:png|jpe?g|webp|bmp|gif|tiff?|ppm|pgm|avif|exr|mp4|avi|mov|mkv|obj|stl|ply|glb|gltf|dae|usd[acz]?|urdf|xml"
    r"|np[yz]|pkl|pickle|h5|hdf5|parquet|arrow|csv|tsv|jsonl?|ya?ml|txt|log|bag|mcap|db3|pth?|ckpt|py|ipynb|zip|tar)\b"
)
_DISKS = (
    r"(?:home|Users|root|scratch|mnt|media|tmp|Volumes|gpfs|lustre|nfs|nas|net|srv|opt|var|private|storage|raid|ssd"
    r"|work|workspace|projects?|cluster)\d*"
)
_TOPIC_OR_KEY = (
    r"/data/(?:demo|episode|traj)\w*?\d|/(?:obs|observations?|actions?|World)/"
    rf"|(?!/data)(?:/{_NAME})*/(?:[\w-]*_)?(?:joint_states?|joint_trajectory|image|camera|points|imu|odom|tf|cmd"
    r"|commands?|controller|state|pose|wrench|tactile|qpos)(?![A-Za-z])"
)
_FORMS = (
    rf"/{_DISKS}(?:/{_NAME})+",
    rf"{_NOT_A_LINK}(?:/{_NAME}){{2,}}{_SUFFIX}",
    rf"""(?<![^"'`]){_NOT_A_LINK}/{_NAME}(?:/{_SPACED_NAME})+{_SUFFIX}(?![^"'`])""",
    # A disk can be mounted under any name, so what isn't known to be something else counts as a folder.
    rf"{_NOT_A_LINK}(?!{_TOPIC_OR_KEY})(?=/[A-Za-z])(?:/{_NAME}){{2,}}",
    rf"file:/+(?:[A-Za-z]:)?(?:/{_NAME})+",
    rf"[A-Za-z]:(?!\\n)(?:\\{{1,2}}|/){_SPACED_NAME}(?:(?:\\{{1,2}}|/){_NAME})+",  # in JSON, "A:\n" is a line break
    rf"(?:[A-Za-z]:|\\{{2,4}}{_NAME})(?:(?:\\{{1,2}}|/){_NAME})+{_SUFFIX}",
)
_LOCAL_PATH = re.compile(f"{_START}(?:{'|'.join(_FORMS)})")


def find_local_path(text: str) -> str | None:
    found = _LOCAL_PATH.search(_URL.sub("URL", text.replace("\\/", "/")))
    return found[0] if found else None
