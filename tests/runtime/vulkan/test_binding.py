"""The generated binding."""

import ctypes

import pytest

from pumice.runtime.drivers.vulkan import binding as vk


def test_the_binding_is_what_its_script_writes():
    pytest.importorskip("vulkan_object")
    from scripts.vulkan_binding import BINDING, generate

    assert BINDING.read_text() == generate(), "run scripts/vulkan_binding.py"


def test_a_structure_has_its_type_keeps_its_targets_and_refuses_a_misspelt_field():
    made = vk.VkSemaphoreCreateInfo(pNext=vk.VkSemaphoreTypeCreateInfo(initialValue=7))
    others = [vk.VkSemaphoreTypeCreateInfo() for _ in range(9)]
    assert made.pNext not in map(ctypes.addressof, others)
    assert (made.sType, vk.VkSemaphoreTypeCreateInfo.from_address(made.pNext).initialValue) == (
        9,
        7,
    )
    with pytest.raises(AttributeError, match="flag"):
        vk.VkSemaphoreCreateInfo(flag=1)
