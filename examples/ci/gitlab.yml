# Copy into .gitlab-ci.yml, and name your model and data. Set the CI/CD variable PYTEST_TRUST_SOURCE to where
# pip gets pytest-trust: a git URL or a wheel. A release is a tag that begins with v. Run one pipeline on the
# last such tag with NEW_BASELINE=true.
# On the Free tier a job's own token cannot fetch artifacts: set the masked variable BASELINE_TOKEN to an access
# token with the scope read_api.
variables:
  NEW_BASELINE:
    value: "false"
    options: ["false", "true"]
    description: Compare with nothing (on a release's tag, at first or for new data).

trust:
  image: python:3.13
  variables:
    MODEL: checkpoints/latest
    DATA: trust-data
    GIT_DEPTH: "0" # to find the last tag
    PIP_CACHE_DIR: $CI_PROJECT_DIR/.cache/pip
    HF_HUB_CACHE: $CI_PROJECT_DIR/.cache/models
  cache:
    key: trust
    paths: [.cache/]
    when: always # also after a failure, so that the next run resumes
  before_script:
    - pip install "$PYTEST_TRUST_SOURCE"
  script:
    # A missing baseline stops the job: going on without it could let a worse model through.
    # Only a release moves it. If every green run did, small losses would add up unseen.
    - |
      if [ "$NEW_BASELINE" != true ]; then
        # The newest earlier release whose job was green.
        for tag in $(git tag --list 'v*' --merged HEAD --sort=-version:refname); do
          if [ "$tag" = "${CI_COMMIT_TAG:-}" ]; then continue; fi
          url="$CI_API_V4_URL/projects/$CI_PROJECT_ID/jobs/artifacts/$tag/download?job=trust"
          if [ -z "${BASELINE_TOKEN:-}" ]; then url="$url&job_token=$CI_JOB_TOKEN"; fi
          # curl drops this header, unlike PRIVATE-TOKEN, when it is sent on to the artifacts' own host.
          status=$(curl --silent --show-error --location --output baseline.zip --write-out '%{http_code}' \
            ${BASELINE_TOKEN:+--header "Authorization: Bearer $BASELINE_TOKEN"} "$url")
          if [ "$status" != 404 ]; then break; fi
        done
        if [ "${status:-}" != 200 ]; then
          echo "No baseline. Run a pipeline on the last release's tag with NEW_BASELINE=true."
          echo "On the Free tier, also set BASELINE_TOKEN."
          exit 1
        fi
        python -m zipfile --extract baseline.zip baseline
        BASELINE=baseline/trust-report
      fi
    # Others can read the log and the test report of a project that is not private, and both quote replies.
    - |
      gates() {
        pytest --trust-model="$MODEL" --trust-data="$DATA" ${BASELINE:+--trust-baseline="$BASELINE"} \
          --trust-cache=.cache/answers "$@"
      }
      if [ "$CI_PROJECT_VISIBILITY" = private ]; then
        gates --junitxml=trust-report/junit.xml
      else
        echo "pytest's output is in the artifact trust-report/pytest.log."
        mkdir -p trust-report
        gates > trust-report/pytest.log 2>&1
      fi
  after_script:
    - rm -f .cache/answers/features-* # encoded pictures are too large to upload
  artifacts:
    when: always
    access: developer
    expose_as: Trust card
    paths: [trust-report/]
    reports:
      junit: trust-report/junit.xml
