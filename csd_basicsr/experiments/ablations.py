"""The paper's ablations, each row as changes to a base option file."""

from csd_basicsr.errors import CSDError

type Rows = dict[str, list[str]]  # the overrides of each row, by its name

# The two ways to tie illumination and reflectance together: by a reconstruction loss, or by CSD connections.
JOIN_BY_LOSS = ["network_g:join=loss", "train:reconstruction_opt={type: CSDReconstructionLoss}"]
JOIN_BY_CSD = ["network_g:join=csd"]

ARCHITECTURES: Rows = {
    "Arc_a": ["network_g:layout=one_unet", *JOIN_BY_LOSS],
    "Arc_b": ["network_g:layout=one_unet", *JOIN_BY_CSD],
    "Arc_c": ["network_g:layout=shared_encoder", *JOIN_BY_LOSS],
    "Arc_d": ["network_g:layout=shared_encoder", *JOIN_BY_CSD],
    "Arc_e": ["network_g:layout=two_unets", *JOIN_BY_LOSS],
    "Arc_f": ["network_g:layout=two_unets", *JOIN_BY_CSD],
}


def _without_and_with_guidance(architectures: Rows) -> Rows:
    rows = {}
    for name, overrides in architectures.items():
        rows[f"{name}_unguided"] = [*overrides, "network_g:guidance=none"]
        rows[f"{name}_guided"] = [*overrides, "network_g:guidance=difference"]
    return rows


GRIDS: dict[str, Rows] = {
    "layouts": _without_and_with_guidance(ARCHITECTURES),
    "divide": {
        "CSDNet_a": ["network_g:divide=upsampled"],
        "CSDNet_b": ["network_g:divide=skip"],
        "CSDNet_c": ["network_g:divide=both"],
    },
    "residual": {
        "without_residual": ["network_g:residual=false"],
        "with_residual": ["network_g:residual=true"],
    },
    "unit_order": {
        "release_order": ["network_g:unit_order=release"],
        "paper_order": ["network_g:unit_order=paper"],
    },
}


def rows_of(names: list[str]) -> Rows:
    """Return the rows that these names of grids, or of single rows, stand for. No name gives one unchanged row."""
    if not names:
        return {"base": []}

    choices = dict(GRIDS)
    for grid in GRIDS.values():
        for row, overrides in grid.items():
            choices[row] = {row: overrides}
    unknown = [name for name in names if name not in choices]
    if unknown:
        raise CSDError(f"No grid or row is called {', '.join(unknown)}. There are {', '.join(choices)}.")

    rows: Rows = {}
    for name in names:
        rows |= choices[name]
    return rows
