"""The paper's ablations, each row as changes to a base option file."""

from csd_basicsr.errors import CSDError

Rows = dict[str, list[str]]

BY_LOSS = ["network_g:join=loss", "train:reconstruction_opt={type: CSDReconstructionLoss}"]
ARCHITECTURES = {
    f"Arc_{letter}": [f"network_g:layout={layout}", *join]
    for letters, layout in (("ab", "one_unet"), ("cd", "shared_encoder"), ("ef", "two_unets"))
    for letter, join in zip(letters, (BY_LOSS, ["network_g:join=csd"]), strict=True)
}
GRIDS: dict[str, Rows] = {
    "layouts": {
        f"{name}_{label}": [*overrides, f"network_g:guidance={guidance}"]
        for name, overrides in ARCHITECTURES.items()
        for label, guidance in (("unguided", "none"), ("guided", "difference"))
    },
    "divide": {
        f"CSDNet_{letter}": [f"network_g:divide={half}"]
        for letter, half in (("a", "upsampled"), ("b", "skip"), ("c", "both"))
    },
    "residual": {"without_residual": ["network_g:residual=false"], "with_residual": ["network_g:residual=true"]},
    "unit_order": {f"{order}_order": [f"network_g:unit_order={order}"] for order in ("release", "paper")},
}


def rows_of(names: list[str]) -> Rows:
    """The rows of those grids, and those rows. With no name, one row that changes nothing."""
    choices = GRIDS | {row: {row: overrides} for grid in GRIDS.values() for row, overrides in grid.items()}
    if unknown := [name for name in names if name not in choices]:
        raise CSDError(f"No grid or row is called {', '.join(unknown)}. There are {', '.join(choices)}.")
    return {row: overrides for name in names for row, overrides in choices[name].items()} or {"base": []}
