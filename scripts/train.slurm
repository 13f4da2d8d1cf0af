#!/usr/bin/env bash
# sbatch scripts/train.slurm options/train_csdnet_lol.yml [--force_yml ...]
# One task for each GPU. The working directory must be one that every node sees.
#SBATCH --job-name=csd
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
# SIGTERM a minute before the limit makes the run save a state; submit it again to go on.
#SBATCH --signal=TERM@60
#SBATCH --requeue

srun --kill-on-bad-exit=1 .venv/bin/basicsr train --launcher slurm --auto_resume -opt "$@"
