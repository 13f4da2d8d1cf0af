from basicsr.utils.registry import ARCH_REGISTRY

from csd_basicsr.networks.csd import NETWORKS

for network in NETWORKS.values():
    ARCH_REGISTRY.register(network)
