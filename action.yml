name: whykilled
description: Run a step, and say why if it is killed, runs out of memory or hangs
inputs:
  run:
    description: The step's script. It runs in bash, with -e and -o pipefail.
    required: true
  options:
    description: Options for `whykilled run`, such as `--fit`, written as in a shell.
    default: ""
  working-directory:
    description: The folder to run it in.
    default: .
runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      # An input is never pasted into the script. A composite action also knows its own repository only in `env`.
      env:
        WHYKILLED_STEP_SCRIPT: ${{ inputs.run }}
        WHYKILLED_STEP_OPTIONS: ${{ inputs.options }}
        WHYKILLED_STEP_REPOSITORY: ${{ github.action_repository || github.repository }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action-step"
