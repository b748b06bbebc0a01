"""Everything about Clean up and Questions that is set by hand. The rest is fitted, or measured on each video."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # The probability at which Clean up acts. Raising one makes fewer mistakes and leaves more questions.
    sure_join: float = 0.7
    sure_return: float = 0.8
    sure_reject: float = 0.8
    sure_fill: float = 0.6
    # It takes this much to overrule an id or a class that came with the labels.
    sure_against_given: float = 0.85
    # Given tracks are trusted if under this share of them end where another begins.
    few_breaks: float = 0.1
    # A track is cut on trial where a switch is this likely, and mended again unless something fits better.
    trial_cut: float = 0.04
    # A proposal less likely than this is probably chance, and is not asked about.
    worth_asking: float = 0.2
    # One that is likelier wrong than right must be expected to put this many crops right.
    least_stake: float = 5.0
    # In ranking the questions, a crop that is added counts for this share of one that is put right.
    added_crop_worth: float = 0.25

    # The first round of joining demands this much and later ones less, so that easy joins inform the hard ones.
    first_join: float = 0.97
    # The rounds in which it comes down to `sure_join`.
    rounds: int = 8
    # Candidates that are scored for each end of a tracklet, or for each identity.
    candidates: int = 8
    # Motion is a cue across this long a pause. Beyond it, only appearance is.
    longest_pause_s: float = 12.0
    # A longer pause ends a track, though the identity may go on. No longer gap is filled.
    longest_gap_s: float = 2.5
    # A track also ends where the object turns up this many box sizes from where it was heading.
    farthest_miss: float = 2.5
    # The span over which a steady velocity is fitted, and the least distance between two trial cuts.
    context_s: float = 0.6
    # The boxes of this long at either end of a tracklet may be on something else.
    ragged_end_s: float = 0.15
    # A gap is not filled where another box covers this much of the object, since its crop would show the other.
    hidden_share: float = 0.85
    # A missed object is sought for this long beyond a track's end, where no box covers more than this share of it.
    longest_missed_s: float = 6.0
    missed_covered: float = 0.5
    # A followed path is as likely right as wrong where it matches this well, and e times likelier with each step more.
    even_match: float = 0.45
    match_step: float = 0.15
    # A weak detection in line with a track is at most this likely right, and the weakest are at evens.
    best_weak: float = 0.9
    # Two boxes may be on one object from this IoU.
    double_iou: float = 0.5
    # Boxes of two classes that regularly coincide are two things, unless they are this nearly equal.
    equal_iou: float = 0.92
    # A box recurs if this many tracks lie at one spot, each box with this IoU, and their looks have this similarity.
    recurring_passes: int = 3
    recurring_iou: float = 0.4
    recurring_similarity: float = 0.6
    # A lasting track with this mean confidence is not doubted.
    confident: float = 0.9
    # A box that moves this many of its sizes off its path has jumped.
    jump_sizes: float = 0.6
    # A class that lasts longer than this may be true, as "sitting" is after "standing".
    longest_flicker_s: float = 2.0

    # Embeddings are reduced to this many principal components, and whitened into this many dimensions.
    components: int = 160
    dimensions: int = 32
    # How far whitening is held back toward doing nothing.
    shrinkage: float = 0.3
    # Objects whose embeddings differ by less than this share of their length look the same.
    least_difference: float = 0.12
    # The boxes or pairs from which a video's motion and appearance are measured.
    sample_size: int = 20_000


PARAMETERS = Parameters()
