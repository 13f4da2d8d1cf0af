from basicsr.utils.registry import ARCH_REGISTRY

from csd_basicsr.archs.network_options import check_settings, check_stages
from csd_basicsr.foreign.chain import CSDChain
from csd_basicsr.host.options.components import OWN_CHECKS
from csd_basicsr.networks.catalogue import GENERATORS, network_class
from csd_basicsr.networks.discriminator import CSDPatchDiscriminator

ARCH_REGISTRY.register(CSDPatchDiscriminator)
for network in map(network_class, GENERATORS):
    ARCH_REGISTRY.register(network)
    OWN_CHECKS[network] = check_stages if network is CSDChain else check_settings
