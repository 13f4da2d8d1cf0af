"""Registering our networks with BasicSR, each generator with the check of its options."""

from basicsr.utils.registry import ARCH_REGISTRY

from csd_basicsr.archs.network_options import check_settings, check_stages
from csd_basicsr.foreign.chain import CSDChain
from csd_basicsr.host.options.components import CUSTOM_CHECKS
from csd_basicsr.networks.catalogue import GENERATORS, network_class
from csd_basicsr.networks.discriminator import CSDPatchDiscriminator

ARCH_REGISTRY.register(CSDPatchDiscriminator)
for name in GENERATORS:
    generator = network_class(name)
    ARCH_REGISTRY.register(generator)
    CUSTOM_CHECKS[generator] = check_stages if generator is CSDChain else check_settings
