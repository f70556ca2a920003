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
        device = self.device
        bindings = [
            vk.VkDescriptorSetLayoutBinding(n, STORAGE, 1, COMPUTE) for n in range(len(arrays))
        ]
        create = vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings)
        set_layout = vk.vkCreateDescriptorSetLayout(device, create, None)
        create = vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout])
        layout = vk.vkCreatePipelineLayout(device, create, None)
        descriptors, mapped = self._bind(set_layout, arrays)
        create = vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        (commands,) = vk.vkAllocateCommandBuffers(device, create)
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, point, self._pipeline(spirv, layout))
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [descriptors], 0, None)
        vk.vkCmdDispatch(commands, groups, 1, 1)
        vk.vkEndCommandBuffer(commands)
        vk.vkQueueSubmit(self.queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(self.queue)
        return mapped

    def _pipeline(self, spirv, layout):
        create = vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)
        module = vk.vkCreateShaderModule(self.device, create, None)
        stage = vk.VkPipelineShaderStageCreateInfo(stage=COMPUTE, module=module, pName="main")
        create = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        return vk.vkCreateComputePipelines(self.device, None, 1, [create], None)[0]

    def _bind(self, set_layout, arrays):
        device, mapped = self.device, []
        sizes = [vk.VkDescriptorPoolSize(STORAGE, len(arrays))]
        create = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes)
        pool = vk.vkCreateDescriptorPool(device, create, None)
        create = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
        (descriptors,) = vk.vkAllocateDescriptorSets(device, create)
        for binding, array in enumerate(arrays):
            size, usage = array.nbytes, vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
            buffer = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=size, usage=usage), None)
            memory = vk.vkAllocateMemory(device, vk.VkMemoryAllocateInfo(allocationSize=size), None)
            vk.vkBindBufferMemory(device, buffer, memory, 0)
            mapped.append(np.frombuffer(vk.vkMapMemory(device, memory, 0, size, 0), array.dtype))
            mapped[-1][:] = array.ravel()
            write = vk.VkWriteDescriptorSet(
                dstSet=descriptors,
                dstBinding=binding,
                descriptorCount=1,
                descriptorType=STORAGE,
                pBufferInfo=[vk.VkDescriptorBufferInfo(buffer, 0, size)],
            )
            vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
        return descriptors, mapped
