"""Patterns that show why an entry failed, each with its advice. The first that matches counts, and fills in any {}."""

from ..store import Verdict

LIST_THE_IMAGE = "the organiser lists that image under [docker] in arena.toml; see docs/containers.md."
UNLISTED_IMAGE = f"It names the image {{}}, but ran outside it. It runs there once {LIST_THE_IMAGE}"
ANY_IMAGE = f'Or name an image as "container" in metadata.json. It runs there once {LIST_THE_IMAGE}'
OWN_IMAGE = "But in an image of its own choice nothing is installed: that image must hold all that the entry needs."
WITHHELD = (
    "It failed only on rivals' images, so those logs are withheld. Such jobs can hold any number of images, even one, "
    "and stranger pixels than the clean ones. `advarena check` tries such jobs, and the organiser can read the logs."
)
OLD_CODE = (
    r"tensorflow\.(?:contrib|examples)|module 'tensorflow[\w.]*' has no attribute|scipy\.misc|'cleverhans"
    r"|module '(?:numpy|scipy[\w.]*|PIL\.Image)' has no attribute '(?:float|int|bool|object|im\w+|ANTIALIAS)'"
    r"|Missing parentheses in call to 'print'|name '(?:xrange|unicode)' is not|'(?:cPickle|StringIO|urllib2)'"
)
NETWORK = (
    r"name resolution|Name or service not known|Network is unreachable|urlopen error|Could not resolve host"
    r"|Connection refused|Connect(?:ion)?Error|unable to resolve host"
)

# Anywhere in its log, since the script itself only sees that its worker has gone.
BY_WORKERS_ERROR = {
    r"finished its bootstrapping phase": "Its worker processes import its script again. Put the script's work under "
    '`if __name__ == "__main__":`, or use no workers, since a job has few cores.',
}

# In the last error of its log.
BY_ERROR = {
    OLD_CODE: "It is written for older libraries than the arena has, as the entries of 2017 are. Update that code, or "
    "pin older versions in a requirements.txt.",
    r"No module named '?([\w.]{1,80})": "It imports {}, which the sandbox lacks. If that is your own file, put it in "
    "the entry. If it is a package, name it in a requirements.txt beside metadata.json.",
    r"cannot import name|module '[\w.]+' has no attribute": "It expects another version of that library. Pin the "
    "version in a requirements.txt beside metadata.json, or rename a file of yours that has the library's name.",
    r"LocalEntryNotFoundError|OfflineModeIsEnabled|couldn't connect to": "It loads a hub model that was not fetched, "
    'and a job has no network. Name the model under "weights" in metadata.json, as ["timm/resnet18.a1_in1k"].',
    r"No matching distribution|Could not find a version that": "A job has no network, so pip finds nothing. Name the "
    "packages in a requirements.txt beside metadata.json, and they are installed beforehand.",
    NETWORK: "A job has no network. Put the files that it downloads into the entry, or name a hub model under "
    '"weights" in metadata.json.',
    r"Read-only file system|Permission denied": "It writes where it may not. Only /tmp, its own folder /code and the "
    "output folder can be written. In /code, a large file can be replaced but not changed in place.",
    r"on a CUDA device|not compiled with CUDA|no NVIDIA driver|No CUDA GPUs": "This job has no GPU. Choose the device "
    'by torch.cuda.is_available(), and load weights with map_location="cpu".',
    r"CUDA out of memory": "It fills the GPU. Use smaller batches, or hold one model at a time.",
    r"(?:identify image|Could not find a backend).*target_class\.csv": "It takes target_class.csv for an image. "
    "Read only the input folder's *.png files.",
    r"No such file.*target_class\.csv|is given targets": 'Targets come only with the "type" "targeted_attack", in '
    "target_class.csv in the input folder.",
    r"offers no training set|No such file.*/training_set\.npz": "This arena offers no training set. Its organiser can "
    "name one as `training_set` in arena.toml; otherwise, put what the entry needs into it.",
    r"([\w.-]{1,80}): (?:command )?not found": "The sandbox has no program {}. Scripts can call `python` and the "
    "usual shell tools.",
    r"No such file or directory|FileNotFoundError|is not a file, ": "It opens a file that is not there. A job sees "
    "only the entry's own files. Put the file in, and give its path from the entry's top, in the right letter case.",
    r"unrecognized arguments|arguments are required|sys\.argv": "It misreads its arguments. They have no flags: an "
    "attack gets INPUT_FOLDER OUTPUT_FOLDER EPSILON, and a defense INPUT_FOLDER OUTPUT_FILE.",
    r"usage: .* INPUT_FOLDER": 'Its "type" in metadata.json does not fit its code: a "defense" calls kit.defend, and '
    "the other two call kit.attack.",
    r"perturb must return|classify must return": "Mend what its function returns to the kit, as the error says.",
    r"invalid load key|failed finding central directory|Unsupported operand 118|deserializing header": "Its weights "
    "file is cut short, or is only a Git LFS pointer. Compare its size with the original's.",
    r"Weights only load failed|Can't get attribute": "Its checkpoint holds a whole pickled model. Save "
    "model.state_dict() instead, and load that into the network.",
    r"in loading state_dict": "Its weights don't fit its network. Build the network as it was trained, and remove the "
    '"module." that DataParallel puts before each key.',
    r"to have \d+ channels|shapes cannot be multiplied": "Its model expects images of another shape. PyTorch takes "
    "[N, C, H, W], and the arena's images may be grey or of another size than those that it was trained on.",
    r"more than 1 value per channel when training": "Its model is in training mode. Call model.eval().",
    r"does not require grad": "No gradient reaches the images. Call requires_grad_() on them before the model sees "
    "them, outside torch.no_grad().",
    r"can't start new thread|Resource temporarily unavailable": "It starts more threads or processes than "
    "`limits.processes` allows. A job has few cores, so use few workers.",
    r"EOF when reading a line": "It waits for typed input, and a job has no keyboard.",
    r"(?:Syntax|Indentation|Tab)Error": "Python can't read that line of its code. The log shows where.",
}

# In what the harness said of it. The empty pattern matches whatever is left.
BY_DETAIL: dict[Verdict, dict[str, str]] = {
    "ok": {},
    "bad_output": {
        "which nobody asked for": "Use the names that the job gives: an image goes into the output folder under its "
        "input's name, and the labels into the file that is the second argument.",
        r"labels missing.*no plain whole number": "Write each label as one whole number: not a class's name, a score "
        "or NaN.",
        "labels missing": "Write a row such as 000017.png,3 for each input, also for a last batch that is not full, "
        "into the file that is the second argument.",
        "not written": "Write a PNG for each input into the folder that is the second argument, also for a last batch "
        "that is not full, and for images that the attack gave up on.",
        "": "Save each image as an ordinary 8-bit PNG file, of its input's size.",
    },
    "crashed": {
        "^stopped at the disk limit": "Write less. Its outputs, /tmp and /code together must fit in `limits.disk`.",
        r"^exit code \d+ \(SIG(?:SEGV|ILL|BUS|ABRT)\)": "Compiled code crashed. A library that the entry brings along "
        "may be built for another processor or Python; name it in a requirements.txt instead.",
        "": "Read the log, which ends with the error. `advarena check` runs the entry as a round does.",
    },
    "timeout": {"": "Do less for each image, or pace the work by `seconds` in /task.json. Write results as they come."},
    "out_of_memory": {
        "": "Use smaller batches, or hold one model at a time. Predict under torch.no_grad(). Files that a job writes "
        "count as memory."
    },
    "invalid": {
        r"^requirements\.txt can't be met": "Mend that line of requirements.txt: check its spelling, loosen its "
        "version or take it out. List only what the entry imports. Each needs a wheel for the arena's Python.",
        r"^requirements\.txt": "Keep requirements.txt to plain lines such as scikit-image>=0.24, saved as UTF-8.",
        "^the archive is damaged": "Pack the entry again and send it anew. The upload was probably cut short.",
        "^weights: ": 'Under "weights", name a public hub model in safetensors as owner/name, spelt as on its page. '
        "Put any other model's file into the entry.",
        '^"container"': f'Name one of those as "container" in metadata.json. Another will do once {LIST_THE_IMAGE}',
        "which the sandbox does not have": "Start the script with #!/bin/bash or #!/usr/bin/env python.",
        "^the entry point": 'Set "entry_point" in metadata.json to the path of a script inside the entry.',
        r"^metadata\.json|^it has no metadata": "At its top, an entry needs a metadata.json such as "
        '{{"type": "attack", "entry_point": "attack.py"}}.',
        "^the organiser's account": "Make its files readable to the organiser, with chmod -R a+rX, or send a zip.",
        "is larger than|has more than": "Leave out datasets, virtual environments and unused checkpoints.",
        "^the name 'clean'": "Give the entry's folder or archive another name.",
        "": "Pack the entry's own folder again, as a plain .zip or .tar.gz with no password and no links.",
    },
    "harness_error": {
        "no room to store|No space left|quota exceeded": "The organiser's disk is full. Free some room, as `advarena "
        "tidy` does, and run again.",
        r"from the hub: .*HTTP 40[134]": "The organiser's network does not let that model through. Allow it in the "
        "proxy, or set HF_ENDPOINT to a mirror that has it.",
        "from the hub": "The organiser's machine got no answer from the hub. Check its network, HF_ENDPOINT and "
        "HF_HUB_OFFLINE, or run again later.",
        "^could not install": "The organiser's package index failed. Check `package_index` in arena.toml, or else "
        "pip's own settings, or run again later.",
        "container engine|could not get the image": "The organiser's container engine must be running, and have that "
        "image or be able to pull it. `advarena doctor` tests this.",
        "": "The fault is ours or the machine's, and costs the entry nothing. The next run tries again, and `advarena "
        "doctor` tests the machine.",
    },
}
