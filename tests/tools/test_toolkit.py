import csv
import json

from tests.arenas import advarena


def test_the_toolkits_flags_give_its_seven_files(arena, tmp_path):
    arena.attack("attacks/push")
    arena.attack("attacks/same", red="red")
    arena.script("attacks/silent", "attack", "true")
    arena.attack("targeted/same", red="red + (eps if target == round(red / 40) else 0)")  # its folder decides
    arena.defense("defenses/reader")
    arena.defense("defenses/zero", label="0")
    arena.script("defenses/broken", "defense", "exit 1")
    table = (arena.data / "labels.csv").rename(tmp_path / "dev.csv")
    table.write_text(table.read_text() + "\nabsent,1,2\n")
    folders = {"attacks": "attacks", "targeted_attacks": "targeted", "defenses": "defenses"}
    flags = [f"--{flag}_dir={arena.submissions / name}" for flag, name in folders.items()]
    flags += [f"--dataset_dir={arena.data}", "--dataset_metadata=dev.csv", "--intermediate_results_dir=work"]
    flags += ["--output_dir=out", "--epsilon=30", "--nogpu"]
    advarena("nips2017", *flags, "--save_all_classification", cwd=tmp_path)

    # 3 of the 12 images have each label. A push adds 1 to what is read; the targeted one does so unless that is 3.
    expected = {
        "accuracy_on_attacks": ",broken,reader,zero\npush,0,0,3\nsame,0,12,3\nsilent,0,0,0\n",
        "accuracy_on_targeted_attacks": ",broken,reader,zero\nsame,0,3,3\n",
        "hit_target_class": ",broken,reader,zero\nsame,0,9,3\n",
        "attack_ranking": "AttackName,Score\r\npush,21\r\nsame,9\r\nsilent,0\r\n",
        "targeted_attack_ranking": "AttackName,Score\r\nsame,12\r\n",
        "defense_ranking": "DefenseName,Score\r\nreader,15\r\nzero,9\r\nbroken,0\r\n",
    }
    assert {name: (tmp_path / "out" / f"{name}.csv").read_bytes().decode() for name in expected} == expected
    with (tmp_path / "out" / "all_classification.csv").open() as file:
        header, *rows = csv.reader(file)
    assert ",".join(header) == "AttackName,IsTargeted,DefenseName,ImageId,PredictedLabel,TrueLabel,TargetClass"
    assert len(rows) == 3 * 2 * 12 and ["same", "True", "reader", "i5", "2", "1", "2"] in rows
    assert json.loads(advarena("score", tmp_path / "work", "--json").stdout)["attack"][0]["score"] == 21 / 24
    assert json.loads((arena.submissions / "targeted/same/metadata.json").read_text())["type"] == "attack"

    with (tmp_path / "work" / "arena.toml").open("a") as settings:
        settings.write("rank_baselines = false\n")
    assert "Ran 0 jobs" in advarena("nips2017", *flags, cwd=tmp_path).stderr
    assert "rank_baselines" in (tmp_path / "work" / "arena.toml").read_text()
