# Every setting of a sweep, with its default. Override any as KEY=VALUE; docs/settings.md explains them.
defaults:
  - _self_
  - matrix: null      # a file of matrix/; smoke where nothing else says what to run

case: null            # one-line cases to run instead of a matrix
cases: null           # files, folders or patterns to read cases from; - is standard input
free_dims: null       # the sizes that an ONNX file leaves open, such as batch:8,length:128

backend: null         # cudnn, cpu or module:Class
cudnn: null           # wheel, system, latest, a release or a folder; or a list of them
api: graph            # graph, legacy, or both
plans: default        # default, heuristic, engines, knobs, or plan names
knob_samples: 8       # knob choices of each engine under plans=knobs
deterministic: false  # the default plan is the one that a framework in deterministic mode runs
errata: null          # a cudnn-frontend errata file; else $CUDNN_ERRATA_JSON_FILE
max_workspace: 8GiB
seed: 0

timeout_s: 60         # for one plan
plan_budget_s: 2      # a plan that is neither the default nor named is skipped if one call takes longer
time_limit: null      # for the whole run, such as 6h
warm_up: null         # fixed step counts instead of the adaptive ones
num_test: null
num_in_step: null

results: results      # a folder, or s3://bucket/prefix
run_id: null
tag: null
against: null         # a stored run; times that differ from its are measured again in fresh processes
resume: null          # the id of a run to finish

workers: null         # how many devices
lanes: null           # workers of each version that take turns on a GPU; the default suits the machine
gpu: null             # only GPUs whose name contains this
gpu_wait_s: 120       # how long to wait for a cluster's first free GPU
ray:
  address: null       # a cluster to attach to, such as auto; else that of the Ray job, or an embedded one
