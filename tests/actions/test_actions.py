import numpy as np
import polars as pl
import pytest

import mmaudit
from mmaudit.actions import ActionTokenizer
from mmaudit.runs.dataset import open_dataset

HIGH = [0.05] * 3 + [0.2] * 3 + [1]
LOW = [-0.05] * 3 + [-0.2] * 3 + [0]
ACTIONS = np.random.default_rng(0).normal(size=(2000, 7)).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_uniform_scheme_gives_the_known_tokens(cli, tmp_path, dtype):
    np.save(tmp_path / "a.npy", np.array([[0.012, -0.004, 0.021, 0.05, -0.11, 0, 1]], dtype))
    bounds = [f"--low={low}" for low in LOW] + [f"--high={high}" for high in HIGH]
    cli("tokenize-actions", tmp_path / "a.npy", *bounds, "-o", tmp_path / "run")
    known = [31902, 31861, 31925, 31904, 31801, 31872, 31999]
    assert np.load(tmp_path / "run" / "tokens.npy").tolist() == [known]
    dataset = open_dataset(tmp_path / "run")
    assert [row.values for row in dataset.rows(dataset.tables[0])] == [{"row": 0, "tokens": known}]


def test_openvla_gives_the_known_tokens_and_agrees_with_its_formula():
    plain = ActionTokenizer([0], [1], "openvla", unscaled=[0])
    assert plain.encode([[-1], [0], [1]]).ravel().tolist() == [31999, 31872, 31744]
    assert plain.decode([[31744], [31745]]).ravel() == pytest.approx([0.996078] * 2, abs=1e-6)
    edges = np.linspace(-1, 1, 256)
    near = np.r_[edges, np.nextafter(edges, 2), np.nextafter(edges, -2)].clip(-1, 1)
    assert (plain.encode(near[:, None]).ravel() == 32000 - np.digitize(near, edges)).all()

    actions = ACTIONS.astype(np.float64)
    actions[:, 3], actions[:, 6] = 0.3, actions[:, 6] > 0
    low, high = np.quantile(actions, [0.01, 0.99], axis=0)
    scaled = (2 * (actions - low) / (high - low + 1e-8) - 1).clip(-1, 1)
    scaled[:, 3], scaled[:, 6] = 0, actions[:, 6]
    tokens = mmaudit.tokenize_actions(actions, scheme="openvla").tokens
    assert (tokens == 32000 - np.digitize(scaled, edges)).all()


@pytest.mark.parametrize("scheme", ["uniform", "openvla"])
def test_round_trips_stay_within_half_a_bin_as_the_audit_says(tmp_path, scheme):
    made = mmaudit.tokenize_actions(ACTIONS[:, :6], scheme=scheme, output=tmp_path / "run")
    back = mmaudit.detokenize_actions(
        made.run / "tokens.parquet", bounds=made.run, output=tmp_path / "back"
    ).actions
    low, high = np.quantile(ACTIONS[:, :6].astype(float), [0.01, 0.99], axis=0)
    half = (high - low) / {"uniform": 256, "openvla": 255}[scheme] / 2
    assert (abs(back - ACTIONS[:, :6].clip(low, high)) <= half + 1e-8).all()
    assert made.clipped_rate == pytest.approx(0.02)
    assert made.audit["max_error"].to_numpy() == pytest.approx(abs(back - ACTIONS[:, :6]).max(0))
    assert made.audit["mean_rounding_error"].to_numpy() == pytest.approx(half / 2, rel=0.06)
    assert made.audit["unused_bins"].to_list() == [256 - len(set(c)) for c in made.tokens.T]
    again = mmaudit.tokenize_actions(ACTIONS[:5, :6], bounds=made.run)
    assert (again.tokens == made.tokens[:5]).all()


def test_end_tokens_and_bad_steps_keep_their_places_across_files(tmp_path):
    (folder := tmp_path / "robot" / "data").mkdir(parents=True)
    for name, episodes, actions in (
        ("2", [0, 0, 1, 1], [[0.0, 0], [1, 0], None, [0.5]]),
        ("10", [1, 2], [[float("nan"), 0], [0.5, 0]]),
    ):
        table = pl.DataFrame({"Action": actions, "episode_index": episodes}, strict=False)
        table.write_parquet(folder / f"{name}.parquet")
    options = {"percentile": 0, "vocab_size": 256, "end_token": True}
    made = mmaudit.tokenize_actions(folder.parent, output=tmp_path / "run", **options)
    assert made.tokens.tolist() == [[0, 0, 0], [1, 255, 0], *[[-100] * 3] * 3, [1, 128, 0]]
    back = mmaudit.detokenize_actions(made.run / "tokens.npy", bounds=made.run)
    assert back.ends.tolist() == [False, True, False, False, False, True]
    assert back.skipped["row"].to_list() == made.skipped["row"].to_list() == [2, 3, 4]
    episodes = mmaudit.tokenize_actions(ACTIONS[:6].reshape(2, 3, 7), **options)
    assert episodes.tokens[:, 0].tolist() == [0, 0, 1, 0, 0, 1]


def test_tables_and_archives_give_the_arrays_tokens(tmp_path):
    actions, done = np.array([[0.5, 1], [0.25, 0], [-1, 1]]), [False, True, True]
    (tmp_path / "a.csv").write_text("x;grip;done\n0,5;1;FALSE\n0,25;0;TRUE\n-1;1;TRUE\n")
    pl.DataFrame({"action": actions.tolist(), "done": done}).write_ndjson(tmp_path / "a.jsonl")
    np.savez(tmp_path / "a.npz", actions=actions, done=done)
    for name, column in (("a.csv", ["x", "grip"]), ("a.jsonl", []), ("a.npz", [])):
        made = mmaudit.tokenize_actions(tmp_path / name, column=column, end_token=True)
        assert (made.tokens[:, 1:] == mmaudit.tokenize_actions(actions.tolist()).tokens).all()
        assert made.tokenizer.ends(made.tokens).tolist() == done


def test_a_dimension_that_rarely_moves_keeps_its_moves():
    actions = ACTIONS[:, :3].copy()
    actions[:, 1], actions[5:, 2] = 7, 0
    made = mmaudit.tokenize_actions(actions)
    assert made.collapsed == []
    assert made.audit[2, "max_error"] <= np.ptp(actions[:, 2]) / 512 * 1.0001
    assert mmaudit.tokenize_actions(actions, scheme="openvla").collapsed == [2]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ACTIONS, {"low": [0], "high": [1]}, "actions of 1 values"),
        (ACTIONS, {"low": HIGH, "high": LOW}, "in order"),
        (ACTIONS[0], {}, "has shape"),
        (ACTIONS * np.nan, {}, "No step"),
        (pl.DataFrame({"state": [[1.0]]}), {}, "no column for the action"),
        (pl.DataFrame({"action": [[1.0]]}), {"end_token": True}, "--episode-column"),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises(mmaudit.MmauditError, match=message):
        mmaudit.tokenize_actions(data, **options)


@pytest.mark.parametrize(
    "content",
    [
        'action\n"[ 0.  -1.]"\n"[nan 0]"\n"[1.0, 1e0]"\n',
        '{"action": [0, -1]}\n{"action": null}\n{"action": [1, 1]}\n',
    ],
)
def test_lists_as_programs_write_them_keep_their_steps(tmp_path, content):
    (tmp_path / "steps").write_text(content)
    tokens = mmaudit.tokenize_actions(tmp_path / "steps", percentile=0).tokens
    assert tokens.tolist() == [[31744, 31744], [-100, -100], [31999, 31999]]


def test_an_accountants_negative_is_no_list():
    with pytest.raises(mmaudit.MmauditError, match="is not a number"):
        mmaudit.tokenize_actions(pl.DataFrame({"action": ["(0.3)", "0.5"]}))
