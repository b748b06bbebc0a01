"""The roles that a table's columns can have, and how names and --columns assign them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from cropdeck.boxes.attributes import PREFIX
from cropdeck.errors import CropdeckError

Columns = Mapping[str, str] | str | None

# The columns that readers add for a record's place in its file. ORDER is the frame only if nothing else gives it.
KEY, POSITION, ORDER = PLACES = "(key)", "(position)", "(order)"

# Each role's column names, in lower case and without punctuation. Of two columns, the one named first here wins.
BOX_NAMES = {
    "x1": "x1 xmin minx left xtl tlx xleft topleftx startx xstart",
    "y1": "y1 ymin miny top ytl tly ytop toplefty starty ystart",
    "x2": "x2 xmax maxx right xbr brx xright bottomrightx endx xend",
    "y2": "y2 ymax maxy bottom ybr bry ybottom bottomrighty endy yend",
    "cx": "cx xc xcenter centerx xcentre centrex xmid midx",
    "cy": "cy yc ycenter centery ycentre centrey ymid midy",
    "w": "w width",
    "h": "h height",
    **{name: name for name in ("x", "y", "x0", "y0", "x3", "y3", "x4", "y4")},
}
OTHER_NAMES = {
    "box": "xyxy xyxyn ltrb tlbr ltwh tlwh cxcywh xywh xywhn box bbox boundingbox boxes bboxes rect box2d bndbox",
    "frame": "frame frameindex frameidx framenumber framenum framenmr frameno framenr frameid framecount frames fid "
    f"frameoffset frameoffsets {KEY} {POSITION}",
    "order": ORDER,
    "time": "times timesec timeseconds timestamps seconds time timestamp",
    "time_ms": "timems timestampms milliseconds",
    "video": "video videoname videofile videopath videofilename clip clipname sequence seq videoid",
    "image": "image imagename imagefile imagepath imagefilename img imgname imgpath framename framefile imageid",
    "file": "filename file filepath path",
    "track": "track trackid trackerid trackingid trackids objectid objid targetid instanceid personid identity tid id",
    "class_id": "classid classidx classindex clsid categoryid labelid classids",
    "class_name": "classname categoryname labelname classlabel classnames",
    "class": "class cls category label name classes labels",
    "confidence": "confidence conf score confidencescore probability prob confidences confs scores",
    "rejected": "rejected ignore ignored outside",
    "angle": "angle rotation theta",
    "frame_width": "framewidth imagewidth imgwidth imgw videowidth",
    "frame_height": "frameheight imageheight imgheight imgh videoheight",
}
MEANINGS = {
    name: (role, rank)
    for role, names in (BOX_NAMES | OTHER_NAMES).items()
    for rank, name in enumerate(names.split(), start=1)
}
AFFIXED = re.compile(
    r"(boundingbox|bndbox|box2d|bbox|box|bb|rect|roi|location|position|(?:relative)?coordinates)?"
    r"(.+?)(?:px|pixels?|norm|normali[sz]ed|rel|n)?"
)
PREFIXED = re.compile(r"(.{2,}?)(boundingbox|bbox|box|xyxy|[xy](?:[12]|min|max))")
IDENTITY = "identity"
NO_COLUMN = {"", "-", "_"}
EXAMPLE = "--columns frame=NAME,x1=NAME,y1=NAME,x2=NAME,y2=NAME"
USUAL_ROLES = "frame, time, video, image, track, class_id, class_name, confidence, x1, y1, x2, y2, cx, cy, w, h, box"


class ColumnsError(CropdeckError):
    """The labels are rows and columns, but which column is which must be said."""


@dataclass
class Roles:
    """The columns that could play each role, the likeliest first. `named` has the roles that the user gave."""

    candidates: dict[str, list[int]]
    named: set[str]
    used: dict[int, str] = field(default_factory=dict)

    def find(self, role: str) -> int | None:
        return next(iter(self.candidates.get(role, ())), None)

    def take(self, role: str) -> int | None:
        """The role's column, noted for the report."""
        column = self.find(role)
        if column is not None:
            self.used[column] = role
        return column

    def move(self, column: int, role: str, to: str) -> None:
        """Give a column the role that its content shows."""
        self.candidates[role].remove(column)
        if role in self.named:
            self.candidates.setdefault(to, []).insert(0, column)
            self.named.add(to)
        elif to not in self.named:
            self.candidates.setdefault(to, []).append(column)


def plain(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    if name in PLACES:
        return name
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=1024)
def meaning(name: str) -> tuple[str, int] | None:
    """The role that a name suggests, and its rank among that role's names."""
    for spelling in (plain(name), plain(re.sub(r"[(\[][^(\[]*$", "", name))):
        if spelling in MEANINGS:
            return MEANINGS[spelling]
        if (parts := AFFIXED.fullmatch(spelling)) and parts[2] in MEANINGS:
            role, rank = MEANINGS[parts[2]]
            if role in BOX_NAMES or role == "box":
                # `bbox_width` is the box's; a `width` beside it is the picture's.
                return role, rank - 100 if parts[1] else rank + 100
    return None


@lru_cache(maxsize=1024)
def prefixed(name: str) -> tuple[str, str] | None:
    """The role and the object in a box column's name such as `car_bbox` or `face_x1`."""
    parts = PREFIXED.fullmatch(plain(name))
    return (MEANINGS[parts[2]][0], parts[1]) if parts else None


def parse_mapping(columns: Columns) -> dict[str, str]:
    """Each role's column, as a name or a position, from a dict, from `frame=img,x1=3`, or from roles in order."""
    if isinstance(columns, str):
        items = columns.split(",")
        if "=" in columns:
            pairs = [(role, name) for role, _, name in (item.partition("=") for item in items if item.strip())]
            if odd := [item for item in items if item.strip() and "=" not in item]:
                raise CropdeckError(f"--columns has {odd[0].strip()!r} without a column. Write {EXAMPLE}.")
        else:
            pairs = [(role, f"#{at}") for at, role in enumerate(items, start=1) if role.strip() not in NO_COLUMN]
    else:
        pairs = [(str(role), str(name)) for role, name in (columns or {}).items()]
    mapping: dict[str, str] = {}
    tracks_given = sum(_role_of(given) == "track" for given, _ in pairs)
    for given, name in pairs:
        # Without a track beside it, an identity is the track.
        role = IDENTITY if plain(given) == IDENTITY and tracks_given > 1 else _role_of(given)
        if role in mapping:
            raise CropdeckError(f"--columns gives {role} twice. Give each role one column.")
        mapping[role] = name.strip()
    return mapping


def _role_of(given: str) -> str:
    if given.strip().startswith(PREFIX):
        return given.strip()
    if found := meaning(given):
        return found[0]
    raise CropdeckError(
        f"--columns does not know the role {given.strip()!r}. Write ROLE=COLUMN, with the roles {USUAL_ROLES}, "
        f"{IDENTITY} or {PREFIX}NAME."
    )


def position_of(name: str) -> int | None:
    """The index that `3` or `#3` stands for. Users count columns from 1."""
    return int(name.lstrip("#")) - 1 if re.fullmatch(r"#?[0-9]{1,6}", name) else None


def match_roles(names: Sequence[str], mapping: Mapping[str, str], source: str) -> Roles:
    chosen = {role: [] if name in NO_COLUMN else [_locate(name, names, source)] for role, name in mapping.items()}
    taken = [column for columns in chosen.values() for column in columns]
    if twice := [column for column in taken if taken.count(column) > 1]:
        raise CropdeckError(f"--columns gives {names[twice[0]]} two roles. Give each role a column of its own.")
    ranked = sorted(
        (found, column) for column, name in enumerate(names) if column not in taken and (found := meaning(name))
    )
    candidates: dict[str, list[int]] = {}
    for (role, _), column in ranked:
        if role in chosen:
            continue
        rivals = candidates.setdefault(role, [])
        if rivals and plain(names[rivals[0]]) == plain(names[column]) and (role in BOX_NAMES or role == "frame"):
            raise CropdeckError(
                f"{source} has two columns called {names[column]}. "
                f"Choose one by its position, as in --columns {role}={column + 1}."
            )
        rivals.append(column)
    for column, name in enumerate(names):
        if column not in taken and (name.startswith(PREFIX) or plain(name) == IDENTITY):
            candidates.setdefault(name if name.startswith(PREFIX) else IDENTITY, []).append(column)
    return Roles(candidates | chosen, set(chosen))


def column_list(names: Sequence[str]) -> str:
    """A table's columns, for a message."""
    return ", ".join(name[:30] for name in names[:20]) + (", ..." if len(names) > 20 else "")


def _locate(wanted: str, names: Sequence[str], source: str) -> int:
    if wanted in names:
        return names.index(wanted)
    position = position_of(wanted)
    if position is not None and 0 <= position < len(names):
        return position
    alike = [column for column, name in enumerate(names) if plain(name) == plain(wanted)]
    if len(alike) == 1 and position is None:
        return alike[0]
    raise CropdeckError(
        f"{source} has no column {wanted!r}. Give --columns a position from 1 to {len(names)}, "
        f"or one of: {column_list(names)}."
    )
