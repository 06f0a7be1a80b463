# Copy into .gitlab-ci.yml, and name your model and data. Set the CI/CD variable PYTEST_TRUST_SOURCE to where
# pip gets pytest-trust: a git URL or a wheel. Then run one pipeline on the default branch with NEW_BASELINE=true.
# On the Free tier a job's own token cannot fetch artifacts: set the masked variable BASELINE_TOKEN to an access
# token with the scope read_api.
variables:
  NEW_BASELINE:
    value: "false"
    options: ["false", "true"]
    description: Compare with nothing (the first run, or after the data has changed).

trust:
  image: python:3.13
  variables:
    MODEL: checkpoints/latest
    DATA: trust-data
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
    - |
      if [ "$NEW_BASELINE" != true ]; then
        url="$CI_API_V4_URL/projects/$CI_PROJECT_ID/jobs/artifacts/$CI_DEFAULT_BRANCH/download?job=trust"
        if [ -z "${BASELINE_TOKEN:-}" ]; then url="$url&job_token=$CI_JOB_TOKEN"; fi
        # curl drops this header, unlike PRIVATE-TOKEN, when it is sent on to the artifacts' own host.
        curl --fail --silent --show-error --location --output baseline.zip \
          ${BASELINE_TOKEN:+--header "Authorization: Bearer $BASELINE_TOKEN"} "$url" || {
          echo "No baseline. Run a pipeline on $CI_DEFAULT_BRANCH with NEW_BASELINE=true."
          echo "On the Free tier, also set BASELINE_TOKEN."
          exit 1
        }
        python -m zipfile --extract baseline.zip baseline
        BASELINE=baseline/trust-report
      fi
    - >-
      pytest --trust-model="$MODEL" --trust-data="$DATA" ${BASELINE:+--trust-baseline="$BASELINE"}
      --trust-cache=.cache/answers --junitxml=trust-report/junit.xml
  after_script:
    - rm -f .cache/answers/features-* # encoded pictures are too large to upload
  artifacts:
    when: always
    expose_as: Trust card
    paths: [trust-report/]
    reports:
      junit: trust-report/junit.xml
