import numpy as np
import polars as pl

# From J. R. Quinlan, "Induction of Decision Trees", 1986.
WEATHER = pl.DataFrame(
    [
        ("sunny", "hot", "high", False, "no"),
        ("sunny", "hot", "high", True, "no"),
        ("overcast", "hot", "high", False, "yes"),
        ("rain", "mild", "high", False, "yes"),
        ("rain", "cool", "normal", False, "yes"),
        ("rain", "cool", "normal", True, "no"),
        ("overcast", "cool", "normal", True, "yes"),
        ("sunny", "mild", "high", False, "no"),
        ("sunny", "cool", "normal", False, "yes"),
        ("rain", "mild", "normal", False, "yes"),
        ("sunny", "mild", "normal", True, "yes"),
        ("overcast", "mild", "high", True, "yes"),
        ("overcast", "hot", "normal", False, "yes"),
        ("rain", "mild", "high", True, "no"),
    ],
    ["outlook", "temperature", "humidity", "windy", "play"],
    orient="row",
)


def messy(rows, seed, gaps=0.08):
    """Ties, gaps, truth values, levels out of order, one that is never used, and many that are rare. `y` is last."""
    draw, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(70, 3))
    size, rooms, lift = draw.normal(size=rows).round(2), draw.integers(6, size=rows), draw.random(rows) < 0.4
    colour, town = draw.integers(3, size=rows), (70 * draw.random(rows) ** 3).astype(int)
    scores = effects[colour] + 0.7 * effects[town] + 2 * np.sin(np.outer(size, [1, 2, 3])) + draw.normal(size=(rows, 3))
    scores += effects[rooms + 10] * lift[:, None]
    colours, towns = np.array(["red", "green", "blue", "unused"]), np.array([f"town {at}" for at in range(70)])
    columns = {
        "size": pl.Series(size),
        "colour": pl.Series(colours[colour], dtype=pl.Enum(colours)),
        "rooms": pl.Series(rooms, dtype=pl.Float64),
        "town": pl.Series(towns[town], dtype=pl.Enum(towns)),
        "lift": pl.Series(lift),
    }
    columns = {name: each.scatter(np.flatnonzero(draw.random(rows) < gaps), None) for name, each in columns.items()}
    return pl.DataFrame(columns | {"y": np.array(["a", "b", "c"])[scores.argmax(axis=1)]})
