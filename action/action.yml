name: kraftchaos
description: Run scenarios on real Kafka clusters, and upload the evidence.

inputs:
  command:
    description: run or explore. With install, the command is only put on PATH.
    default: run
  scenarios:
    description: Files, patterns such as chaos/*.yaml, or built-in names, one on each line.
    default: ""
  flags:
    description: More flags, one on each line, such as --kafka=4.2.
    default: ""
  program:
    description: The program to judge, and then its arguments, one on each line. No shell runs it.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  artifact-name:
    description: The name of the uploaded evidence. It must differ between the jobs of a workflow run.
    default: kraftchaos

outputs:
  exit-code:
    description: 0 held, 1 a promise was broken, 2 bad input, 3 inconclusive, 4 the environment failed.
    value: ${{ steps.run.outputs.exit-code }}
  evidence:
    description: The folder with junit.xml, the reports, and the results of explore.
    value: ${{ steps.run.outputs.evidence }}

# Inputs reach the scripts only as variables, so no shell parses them.
runs:
  using: composite
  steps:
    - id: key
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/cache-key.sh"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_FLAGS: ${{ inputs.flags }}
    - id: restore
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/kraftchaos
        key: ${{ steps.key.outputs.key }}
        restore-keys: ${{ steps.key.outputs.prefix }}
    - id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"
      env:
        SOURCE_HASH: ${{ steps.key.outputs.source }}
    - id: run
      if: inputs.command != 'install'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_PROGRAM: ${{ inputs.program }}
    - if: always() && steps.run.outputs.evidence != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.run.outputs.evidence }}
    # A broken promise fails the job, but its cache is as good as any.
    - if: always() && steps.restore.outputs.cache-hit != 'true' && (steps.run.outputs.exit-code == '1' || success())
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/kraftchaos
        key: ${{ steps.key.outputs.key }}
