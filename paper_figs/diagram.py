"""Figure 1: direct labelling beside the composing loop. It illustrates, and measures nothing."""

from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from paper_figs import style

HALF_WIDTH, HALF_HEIGHT = 9.5, 4.2
BOXES = {  # x and y of the centre, colour, heading, example
    "whole": (12, 34, style.GREY, "a larger problem", "1133 + 2244"),
    "guess": (12, 21, style.VERMILION, "the model guesses", "beyond its training"),
    "label": (12, 8, style.VERMILION, "unchecked label", "3277, which is wrong"),
    "pool": (39, 34, style.GREY, "1  draw parts, join", "11+22, 33+44"),
    "predict": (64, 34, style.BLUE, "2  predict each part", "33, 77"),
    "filter": (89, 34, style.BLUE, "3  can they combine?", "77 does not carry"),
    "reject": (89, 8, style.GREY, "reject", "as for 11+22, 66+77"),
    "combine": (64, 21, style.BLUE, "pseudo-label", "1133 + 2244 = 3377"),
    "pairs": (64, 8, style.BLUE, "4  add to the pool", "seed and accepted"),
    "train": (39, 8, style.BLUE, "fine-tune", "on the whole pool"),
}
STRAIGHT, ELBOW = "arc3", "angle,angleA=90,angleB=0,rad=6"
ARROWS = [  # from, to, route
    ((12, 29.8), (12, 25.2), STRAIGHT),
    ((12, 16.8), (12, 12.2), STRAIGHT),
    ((48.5, 34), (54.5, 34), STRAIGHT),
    ((73.5, 34), (79.5, 34), STRAIGHT),
    ((85, 29.8), (73.5, 21), ELBOW),
    ((93, 29.8), (93, 12.2), STRAIGHT),
    ((64, 16.8), (64, 12.2), STRAIGHT),
    ((54.5, 8), (48.5, 8), STRAIGHT),
    ((39, 12.2), (39, 29.8), STRAIGHT),
]
NOTES = [(81, 22, "yes"), (94, 22, "no"), (40, 19.5, "next round:\nlarger sizes")]


def diagram() -> style.Drawing:
    figure = style.new_figure(3.05)
    axes = figure.subplots()
    axes.set(xlim=(1, 100), ylim=(2.5, 44))
    axes.set_axis_off()
    axes.text(2.5, 41.5, "Self-labelling (direct)", size=11)
    axes.text(29.5, 41.5, "Compositional self-improvement", size=11)
    axes.axvline(25.5, color=style.PALE, linewidth=1)
    for x, y, colour, heading, example in BOXES.values():
        corner, sides = (x - HALF_WIDTH, y - HALF_HEIGHT), (2 * HALF_WIDTH, 2 * HALF_HEIGHT)
        shape = "round,pad=0,rounding_size=1"
        axes.add_patch(FancyBboxPatch(corner, *sides, shape, ec=colour, fc=(colour, 0.08)))
        axes.text(x, y + 1.5, heading, ha="center", va="center", size=9.5)
        axes.text(x, y - 1.7, example, ha="center", va="center", size=9, color=style.GREY)
    for start, end, route in ARROWS:
        head = {"arrowstyle": "-|>", "mutation_scale": 9, "color": style.INK}
        axes.add_patch(FancyArrowPatch(start, end, connectionstyle=route, **head))  # type: ignore[arg-type]
    for left, bottom, note in NOTES:
        axes.text(left, bottom, note, color=style.GREY, size=9)
    rows = [{"box": name, "heading": box[3], "example": box[4]} for name, box in BOXES.items()]
    return style.Drawing(figure, rows)
