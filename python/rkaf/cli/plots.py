"""The picture of a forecast."""

from typing import Any

from matplotlib import dates
from matplotlib.figure import Figure

from .common import tell
from .session import Session

# The most series that are drawn, and the steps before each forecast: at least so many, or so many times its
# own.
MOST = 8
PAST = (100, 4)


def forecasts(session: Session, rows: Any, result: Any) -> None:
    """A panel for each of the first keys."""
    key, time, _, *ends = result.columns
    keys, names = result[key].unique().tolist(), session.names
    if len(keys) > MOST:
        tell(f"The plot shows the first {MOST} of {len(keys)} series.")
    figure = Figure(figsize=(9, 1.6 + 1.8 * len(keys[:MOST])), layout="constrained")
    for name, axes in zip(keys, figure.subplots(len(keys[:MOST]), squeeze=False)[:, 0]):
        ahead = result[result[key] == name].set_index(time)
        past = rows[rows[names["key"]] == name].set_index(names["time"])[names["target"]].sort_index()
        past = past.iloc[-max(PAST[0], PAST[1] * len(ahead)) :]
        axes.plot(past, color="0.25", linewidth=1, label="observed")
        axes.plot(ahead["mean"], marker="." if len(ahead) < 30 else "", label="forecast")
        for lower, upper in zip(ends[::2], ends[1::2]):
            label = f"{lower.partition('_')[2]}% interval"
            axes.fill_between(ahead.index, ahead[lower], ahead[upper], color="C0", alpha=0.25, label=label)
        axes.plot(past[past.index.isin(session.fleet[name].anomalies_)], "rx", label="anomaly")
        axes.set_title(name if session.options.key else names["target"], parse_math=False)
        if past.index.dtype.kind == "M":
            concise: Any = dates.ConciseDateFormatter
            axes.xaxis.set_major_formatter(concise(axes.xaxis.get_major_locator(), past.index.tz))
        axes.grid(alpha=0.3)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    figure.savefig(session.options.plot, dpi=100)
