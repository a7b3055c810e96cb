# An on-demand head, and spot workers that come and go with the sweep. See docs/clusters.md.
# Run `ray up cluster/aws.yaml` from the repository's root. The head costs money until `ray down`.
cluster_name: afaray
# Ray starts GPU machines for cells that need no GPU once the others are used up. So keep this limit no higher than
# the max_workers of `spot`.
max_workers: 8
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
      # Ubuntu 24.04 with NVIDIA's driver, in any region. Ray's default is Ubuntu 18.04, too old for torch's wheels.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: m6i.4xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
  spot_gpu:
    # Started only for cells that ask for a GPU.
    min_workers: 0
    max_workers: 2
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

file_mounts:
  ~/project: .
rsync_exclude: ["**/.git", "**/.venv", "/results"]

setup_commands:
  # uv fetches the Python that constraints.txt was made for.
  - test -x ~/.local/bin/uv || curl -LsSf https://astral.sh/uv/install.sh | sh
  - test -d ~/afaray-venv || ~/.local/bin/uv venv --seed --python 3.11 ~/afaray-venv
  - ~/afaray-venv/bin/pip install --quiet --constraint ~/project/constraints.txt ~/project'[cluster,xgboost]' boto3
  - grep -q afaray-venv ~/.bashrc || echo 'export PATH=~/afaray-venv/bin:$PATH' >>~/.bashrc
head_setup_commands: []

head_start_ray_commands:
  # Ray's role for the head may not look images up, so the workers get the id of the head's own.
  - image=$(ec2metadata --ami-id) && sed -Ei "s|resolve:ssm:[a-z0-9/._-]+|$image|g" ~/ray_bootstrap_config.yaml
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
