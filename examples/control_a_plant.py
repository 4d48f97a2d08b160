"""Identify a tank with a nonlinear valve from a step test, and steer it with a predictive controller."""

import numpy as np
import rkaf

rng = np.random.default_rng(0)
HORIZON, OPENINGS = 4, np.linspace(0, 1, 41)


def tank(level, opening):
    return max(0, level + 0.25 * opening**2 - 0.2 * np.sqrt(level))


def measure(level):
    return level + rng.normal(0, 0.003)


u, y, start = np.repeat(rng.uniform(0.1, 1, 100), 10), [], 0.5
for opening in u:
    start = tank(start, opening)
    y.append(measure(start))

for name, plant in (("linear", rkaf.NARX(max_centers=0)), ("kernel", rkaf.NARX())):
    plant.fit(u, y)
    level, errors = start, []
    for goal in np.repeat([0.9, 0.15, 0.6, 0.05], 30):
        # Hold each opening over the horizon, and take the one that stays closest to the goal.
        costs = [np.sum((plant.simulate([opening] * HORIZON) - goal) ** 2) for opening in OPENINGS]
        opening = OPENINGS[np.argmin(costs)]
        level = tank(level, opening)
        plant.update(opening, measure(level))
        errors.append(level - goal)
    settled = np.sqrt(np.mean(np.reshape(errors, (4, 30))[:, 15:] ** 2))
    print(f"{name}: settles within {settled:.4f}; gain now {plant.linearize().inputs[0]:.2f}")
