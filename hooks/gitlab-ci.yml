# Add to .gitlab-ci.yml, and set these CI/CD variables:
#   GIT_IMPROVE_REPOSITORY, GIT_IMPROVE_COMMIT   a git URL of git-improve, and the commit of it that you trust
#   GIT_IMPROVE_TOKEN   protected and masked: a project access token with the Developer role, and only the scopes
#                       write_repository (to push refs/improve/log) and read_api (for glab to read review comments)
#
# It runs after a merge, on the default branch. Merge request heads are fetched as data, and never checked out or
# run. GitLab deletes them two weeks after the merge; the ledger keeps what they showed.
git-improve:
  image: rust:1.95-trixie
  needs: []
  inherit:
    default: false
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "push"
  resource_group: git-improve
  variables:
    GIT_DEPTH: "0"
  before_script:
    - env -u GIT_IMPROVE_TOKEN sh -c 'apt-get update && apt-get install --yes --no-install-recommends glab'
    - (cd / && env -u GIT_IMPROVE_TOKEN cargo install --locked --git "$GIT_IMPROVE_REPOSITORY" --rev "$GIT_IMPROVE_COMMIT" git-improve)
  script:
    - export GITLAB_HOST="$CI_SERVER_URL" GITLAB_TOKEN="$GIT_IMPROVE_TOKEN"
    - export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=credential.helper
    - export GIT_CONFIG_VALUE_0='!f() { echo username=git-improve; echo "password=$GIT_IMPROVE_TOKEN"; }; f'
    - git improve sync "$CI_PROJECT_URL.git"
    - git improve fetch "$CI_PROJECT_URL.git"
    - git improve capture
    - git improve sync "$CI_PROJECT_URL.git"
