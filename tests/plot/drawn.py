"""Reading back what a plot has drawn."""

from matplotlib.figure import Figure

from briskit._look import COLORS


def draw(plot, *arguments, **options):
    return plot(*arguments, ax=Figure(figsize=(7, 8)).subplots(), **options)


def curves(ax):
    """The coloured lines, without those for reference."""
    return [line for line in ax.lines if line.get_color() in COLORS]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def names_on(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def notes(ax):
    return [text.get_text() for text in ax.texts if text.get_text()]
