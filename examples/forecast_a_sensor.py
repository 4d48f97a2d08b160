"""Forecast two days of an hourly temperature that has a gap and a faulty reading."""

import numpy as np
import pandas as pd
import rkaf

rng, hours = np.random.default_rng(0), pd.date_range("2026-03-01", periods=24 * 42, freq="h")
truth = pd.Series(8 + 0.005 * np.arange(len(hours)) - 4 * np.cos(2 * np.pi * (hours.hour - 3) / 24), hours)
readings = truth + rng.normal(0, 0.3, len(truth))
readings["2026-03-20 14:00"] += 12  # a fault
past, future = readings[:-48].drop(hours[300:330]), readings[-48:]  # and thirty hours offline

forecaster = rkaf.Forecaster().fit(past)
mean, lower, upper = forecaster.forecast(48, level=0.9)

print("periods:", forecaster.periods_)
print("anomalies:", *forecaster.anomalies_)
print(
    f"error {(mean - truth).abs().mean():.2f} degrees; "
    f"{future.between(lower, upper).mean():.0%} inside the interval"
)
