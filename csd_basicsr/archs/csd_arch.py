from basicsr.utils.registry import ARCH_REGISTRY

from csd_basicsr.networks.chain import OUR_GENERATORS
from csd_basicsr.networks.discriminator import CSDPatchDiscriminator

for network in (*OUR_GENERATORS.values(), CSDPatchDiscriminator):
    ARCH_REGISTRY.register(network)
