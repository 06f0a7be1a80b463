#!/usr/bin/env bash
# Uploads a checkpoint to the Hugging Face Hub only if its gates hold, with the trust card in its README.
#
#   bash publish-on-upload.sh CHECKPOINT_FOLDER OWNER/MODEL [options for trust-eval]
set -euo pipefail

checkpoint=${1:?name the folder of the checkpoint}
repository=${2:?name the Hub repository, as owner/model}
shift 2

trust-eval --model="$checkpoint" "$@" --out=trust-report/report.json

# What goes up is a folder of links to the checkpoint's files, with a README of its own.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
upload=$scratch/${repository##*/}
python3 - "$checkpoint" "$repository" "$upload" <<'PYTHON'
import os, shutil, sys
from huggingface_hub import HfApi, errors

checkpoint, repository, upload = sys.argv[1:]
shutil.copytree(checkpoint, upload, copy_function=lambda file, link: os.symlink(os.path.abspath(file), link))
# The Hub's README holds the licence and the gating text, and a trainer writes a stub or none.
# Unless the Hub says that it has none, a fault stops the script.
try:
    hub = HfApi()
    commit = hub.model_info(repository).sha
    readme = hub.hf_hub_download(repository, "README.md", revision=commit)
    print(f"Keeping the README of {repository}.")
except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError) as error:
    if isinstance(error, errors.GatedRepoError):
        raise
    readme = os.path.join(checkpoint, "README.md")
if os.path.lexists(link := os.path.join(upload, "README.md")):
    os.remove(link)
if os.path.exists(readme):
    shutil.copyfile(readme, link)
PYTHON
trust-eval publish --in=trust-report/report.json --to="$upload"
hf upload "$repository" "$upload" . --commit-message="Upload a checkpoint with its trust card"
