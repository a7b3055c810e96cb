# Machines that you reach by ssh, each with python3.11 (and its venv module) and rsync. See docs/clusters.md.
# Run `ray up cluster/machines.yaml` from the repository's root. It first stops any Ray that runs on them.
cluster_name: afaray

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: your-name
  ssh_private_key: ~/.ssh/id_ed25519

file_mounts:
  ~/project: .
rsync_exclude: ["**/.git", "**/.venv", "/results"]

setup_commands:
  - test -d ~/afaray-venv || python3.11 -m venv ~/afaray-venv
  - ~/afaray-venv/bin/pip install --quiet --constraint ~/project/constraints.txt ~/project'[cluster,xgboost]'
  - grep -q afaray-venv ~/.bashrc || echo 'export PATH=~/afaray-venv/bin:$PATH' >>~/.bashrc

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
