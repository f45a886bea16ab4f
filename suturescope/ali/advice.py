"""Findings in a trainee's words."""

from suturescope.ali.assessment import Assessment
from suturescope.ali.findings import Finding

_WORDING = {
    ("turn_deg", "above"): (
        "the row turns by {value:.{digits}f}° here (limit {limit:.{digits}f}°)",
        "Take equal bites from both vessel ends, so that the stitch sits centred on the join.",
    ),
    ("tilt_deg", "above"): (
        "{value:.{digits}f}° from square to the line (limit {limit:.{digits}f}°)",
        "Bring the needle out directly opposite the point where it went in.",
    ),
    ("bite", "above"): (
        "spans {value:.{digits}%} of the vessel's width (at most {limit:.{digits}%})",
        "Enter closer to the cut edge, for a bite of about three needle widths.",
    ),
    ("bite", "below"): (
        "spans {value:.{digits}%} of the vessel's width (at least {limit:.{digits}%})",
        "Pass the needle through the whole wall on both sides, and see its tip in the lumen before going on.",
    ),
    ("aspect", "below"): (
        "{value:.{digits}f} times as long as it is thick (at least {limit:g})",
        "Enter at a right angle to the wall, so that the needle takes the intima as well.",
    ),
    ("stitches", "below"): (
        "{value:.0f} stitches show inside (expected {limit:.0f})",
        "Check that every stitch was placed and that each one reached the lumen.",
    ),
    ("gap", "above"): (
        "{value:.{digits}%} of the vessel's width, scaled to eight stitches (at most {limit:.{digits}%})",
        "Place each new stitch midway between its neighbours, since a wide gap can leak.",
    ),
    ("gap", "below"): (
        "{value:.{digits}%} of the vessel's width, scaled to eight stitches (at least {limit:.{digits}%})",
        "Leave more room between these two, since crowded stitches pinch the edge.",
    ),
}


def measurement(finding: Finding) -> str:
    digits = 2 if finding.borderline else 1  # Or a value just past its limit would read as equal to it.
    return _WORDING[finding.quantity, finding.side][0].format(value=finding.value, limit=finding.limit, digits=digits)


def advice(finding: Finding) -> str:
    return _WORDING[finding.quantity, finding.side][1]


def total_text(assessment: Assessment) -> str:
    """The total as people should see it: a range wherever a borderline finding could change it."""
    low, high = assessment.total_range
    return str(low) if low == high else f"{low}–{high}"
