"""Runs SPIR-V compute shaders on lavapipe, whose conda prefix is in the variable LAVAPIPE."""

import ctypes
import os
from pathlib import Path

import numpy as np

PREFIX = Path(os.environ["LAVAPIPE"])
os.environ["VK_DRIVER_FILES"] = str(next(PREFIX.glob("share/vulkan/icd.d/lvp_icd*.json")))
# Loaded by its path first, so that `vulkan` finds it by its name.
ctypes.CDLL(str(PREFIX / "lib" / "libvulkan.so.1"))

import vulkan as vk  # noqa: E402

STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT


def physical_device():
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    return vk.vkEnumeratePhysicalDevices(instance)[0]


def wave_size(physical):
    subgroup = vk.VkPhysicalDeviceSubgroupProperties()
    vk.lib.vkGetPhysicalDeviceProperties2(
        physical, vk.ffi.addressof(vk.VkPhysicalDeviceProperties2(pNext=subgroup))
    )
    return subgroup.subgroupSize


class Device:
    """Nothing is freed: the process is expected to be short."""

    def __init__(self, physical):
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
        features = vk.vkGetPhysicalDeviceFeatures(physical)
        features.robustBufferAccess = False
        create = vk.VkDeviceCreateInfo(pQueueCreateInfos=[queue], pEnabledFeatures=[features])
        self.device = vk.vkCreateDevice(physical, create, None)
        self.queue = vk.vkGetDeviceQueue(self.device, 0, 0)
        self.pool = vk.vkCreateCommandPool(self.device, vk.VkCommandPoolCreateInfo(), None)

    def dispatch(self, spirv, groups, arrays):
        """Binds the arrays as storage buffers 0, 1, ... and gives what they hold afterwards."""
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        buffers, mapped = zip(*(self._buffer(array, usage) for array in arrays), strict=True)
        entries = [
            (STORAGE, {"pBufferInfo": [vk.VkDescriptorBufferInfo(buffer, 0, array.nbytes)]})
            for buffer, array in zip(buffers, arrays, strict=True)
        ]
        layout, descriptors = self._describe(entries, COMPUTE)
        stage = self._stage(spirv, COMPUTE)
        create = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.device, None, 1, [create], None)[0]
        commands, point = self._begin(), vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.vkCmdBindPipeline(commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [descriptors], 0, None)
        vk.vkCmdDispatch(commands, groups, 1, 1)
        self._finish(commands)
        return mapped

    def _begin(self):
        create = vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        (commands,) = vk.vkAllocateCommandBuffers(self.device, create)
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        return commands

    def _finish(self, commands):
        vk.vkEndCommandBuffer(commands)
        vk.vkQueueSubmit(self.queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(self.queue)

    def _stage(self, spirv, stage):
        """Keep the result until it is used: a copy of it does not keep its name alive."""
        create = vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)
        module = vk.vkCreateShaderModule(self.device, create, None)
        return vk.VkPipelineShaderStageCreateInfo(stage=stage, module=module, pName="main")

    def _buffer(self, array, usage):
        """A buffer with a copy of the array, and its memory as an array."""
        device, size = self.device, array.nbytes
        buffer = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=size, usage=usage), None)
        memory = vk.vkAllocateMemory(device, vk.VkMemoryAllocateInfo(allocationSize=size), None)
        vk.vkBindBufferMemory(device, buffer, memory, 0)
        mapped = np.frombuffer(vk.vkMapMemory(device, memory, 0, size, 0), array.dtype)
        mapped[:] = array.ravel()
        return buffer, mapped

    def _describe(self, entries, stage):
        """A pipeline layout and its one set, from each binding's type and contents."""
        device, types = self.device, [type for type, _ in entries]
        bindings = [vk.VkDescriptorSetLayoutBinding(n, t, 1, stage) for n, t in enumerate(types)]
        create = vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings)
        set_layout = vk.vkCreateDescriptorSetLayout(device, create, None)
        sizes = [vk.VkDescriptorPoolSize(type, 1) for type in types]
        create = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes)
        pool = vk.vkCreateDescriptorPool(device, create, None)
        create = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
        (descriptors,) = vk.vkAllocateDescriptorSets(device, create)
        for binding, (type, contents) in enumerate(entries):
            write = vk.VkWriteDescriptorSet(
                dstSet=descriptors,
                dstBinding=binding,
                descriptorCount=1,
                descriptorType=type,
                **contents,
            )
            vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
        create = vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout])
        return vk.vkCreatePipelineLayout(device, create, None), descriptors
