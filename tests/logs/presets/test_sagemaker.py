import base64
import csv
import json

import pytest


def capture(output, encoding="CSV", sent="1,2\n3,4", **metadata):
    if encoding == "BASE64":
        output = base64.b64encode(output.encode()).decode()
    return {
        "captureData": {
            "endpointInput": {"data": sent, "encoding": "CSV"},
            "endpointOutput": {"data": output, "encoding": encoding},
        },
        "eventMetadata": {"eventId": "e", "inferenceTime": "2025-01-01T10:00:00Z", **metadata},
    }


def truth(data, event="e"):
    return {
        "groundTruthData": {"data": data, "encoding": "CSV"},
        "eventMetadata": {"eventId": event},
    }


PRESET = {"preset": "sagemaker", "label": None}
AUTOPILOT = """1,0.75,"[0.75, 0.25]","['1', '0']"\n0,0.75,"[0.25, 0.75]","['1', '0']"\n"""
AUTOPILOT_KEYS = ["predicted_label", "probability", "probabilities", "labels"]
AUTOPILOT_RECORDS = list(csv.DictReader(AUTOPILOT.splitlines(), AUTOPILOT_KEYS))


@pytest.mark.parametrize(
    ("output", "encoding", "flags"),
    [
        ("0.75,0.25", "CSV", {}),
        ("0.75\n0.25\n", "CSV", {}),
        ("0.75\n0.25", "BASE64", {}),
        ("[0.75, 0.25]", "JSON", {}),
        ('{\n "predictions": [0.75, 0.25]\n}', "JSON", {}),
        ('{"predictions": [0.75, 0.25]}', "JSON", {"score": "predictions"}),
        ('{"predictions": [{"s": 0.75}, {"s": 0.25}]}', "BASE64", {"score": "predictions.s"}),
        ('{"s": 0.75}\n{"s": 0.25}\n', "JSON", {"score": "s"}),
        ("1,0.75\n0,0.25", "CSV", {"score": "[1]"}),
        (AUTOPILOT, "CSV", {}),
        (json.dumps({"predictions": AUTOPILOT_RECORDS}), "JSON", {}),
    ],
)
@pytest.mark.parametrize("labels", ["1,0", "1\n0", "[1, 0]"])
def test_two_rows_in_a_request(read, output, encoding, flags, labels):
    got = read([capture(output, encoding)], labels=[truth(labels)], **PRESET, **flags)
    assert sorted(got.pairs) == [(0, 0.25), (1, 0.75)]


def test_two_cells_for_one_row_sent_are_classes_not_rows(read, refusal):
    content, labels = [capture("0.25,0.75", sent="1,2")], [truth("1")]
    assert "not a number" in refusal(content, labels=labels, **PRESET)
    assert read(content, labels=labels, score="[1]", **PRESET).pairs == [(1, 0.75)]
    assert read(content, labels=labels, probs="[*]", **PRESET).pairs == [(1, [0.25, 0.75])]


def test_the_callers_id_comes_before_the_events(read):
    content = [capture("0.75", inferenceId="mine"), capture("0.25", eventId="other")]
    got = read(content, labels=[truth("1", "mine"), truth("0", "other"), truth("0")], **PRESET)
    assert sorted(got.pairs) == [(0, 0.25), (1, 0.75)]


def test_the_time_is_read_only_for_panes(read):
    assert read([capture("1", inferenceTime="?!")], labels=[truth("1")], **PRESET).time == []
    got = read([capture("1")], labels=[truth("1")], every="1h", **PRESET)
    assert got.time == ["2025-01-01T10:00:00.000"]


def test_labels_in_a_file_of_ones_own(read):
    got = read([capture("0.5")], labels="key,y\ne,1\n", preset="sagemaker", label_id="key")
    assert got.pairs == [(1, 0.5)]


def test_an_output_that_was_not_captured_is_missing(read):
    got = read([capture("0.5"), {"eventMetadata": {"eventId": "f"}}], labels=[truth("1")], **PRESET)
    assert got.skipped == {"missing prediction": 1}


def test_a_capture_alone_gives_its_predictions(cli):
    cli.write("capture.jsonl", json.dumps(capture("0.25")))
    assert cli.metrics("replay capture.jsonl --preset sagemaker")["mean_score"] == 0.25


@pytest.mark.parametrize("flags", [{}, {"probs": "[*]"}])
def test_one_row_from_autopilot(read, flags):
    content = [capture(AUTOPILOT.splitlines()[1], sent="1,2")]
    got = read(content, labels=[truth("1")], **PRESET, **flags)
    assert got.prediction == [[0.75, 0.25] if flags else 0.25]
