# An on-demand head, and spot workers that come and go with the sweep. See docs/clusters.md.
# Run `ray up cluster/aws.yaml` from the repository's root. The head costs money until `ray down`.
cluster_name: afaray
max_workers: 10
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # It runs the driver and no cells.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: m6i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
  spot_gpu:
    # Started only for cells that ask for a GPU.
    min_workers: 0
    max_workers: 2
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

file_mounts:
  ~/project: .
rsync_exclude: ["**/.git", "**/.venv", "/results"]

setup_commands:
  # The machine image's own Python may be too old, so uv fetches one.
  - test -d ~/afaray-venv || (python3 -m pip install --user uv && python3 -m uv venv --seed --python 3.11 ~/afaray-venv)
  - ~/afaray-venv/bin/pip install --quiet --constraint ~/project/constraints.txt ~/project'[cluster,xgboost]' boto3
  - grep -q afaray-venv ~/.bashrc || echo 'export PATH=~/afaray-venv/bin:$PATH' >>~/.bashrc
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
