import pytest


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        (
            "[{network: {type: LiteCSDNet}, frozn: true}]",
            "stages:0:frozn = True: is not a known key; did you mean frozen?",
        ),
        ("[{network: {type: RidNet}}]", "did you mean RIDNet?"),
        ("[{network: {type: LiteCSDNet}, weights: gone.pth}]", "'gone.pth': does not exist"),
        ("[{network: {type: LiteCSDNet}, frozen: true}]", "nothing to train"),
        ("[]", "needs `stages`"),
    ],
)
def test_a_wrong_chain_is_explained(stages, words, basicsr, lol):
    assert words in basicsr.train(f"network_g={{type: CSDChain, stages: {stages}}}", status=1).err
