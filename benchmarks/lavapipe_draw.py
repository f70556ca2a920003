"""Draws on lavapipe, with the viewport flipped so that the image is Direct3D's."""

import numpy as np
from lavapipe import Device, vk

RGBA, DEPTH = vk.VK_FORMAT_R8G8B8A8_UNORM, vk.VK_FORMAT_D32_SFLOAT
FLOATS = {2: vk.VK_FORMAT_R32G32_SFLOAT, 4: vk.VK_FORMAT_R32G32B32A32_SFLOAT}
GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
VERTEX, PIXEL = vk.VK_SHADER_STAGE_VERTEX_BIT, vk.VK_SHADER_STAGE_FRAGMENT_BIT
TRANSFER = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT


class Canvas(Device):
    def draw(self, vertex, pixel, attributes, mips, size, samples=1):
        """A triangle list, with the depth test `less`. Gives RGBA bytes.

        `attributes` go by location. Binding 0 is the texture, and 1 a trilinear, wrapping sampler.
        """
        commands = self._begin()
        layout, descriptors = self._texture(commands, mips)
        colour = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
        depth = vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
        kinds = [(DEPTH, depth, samples), (RGBA, colour, samples), (RGBA, colour, 1)]
        kinds = kinds[: 2 + (samples > 1)]
        images, views = zip(*(self._image(commands, size, *kind) for kind in kinds), strict=True)
        render_pass = self._render_pass(kinds)
        create = vk.VkFramebufferCreateInfo(
            renderPass=render_pass, pAttachments=list(views), width=size, height=size, layers=1
        )
        far = vk.VkClearValue(depthStencil=vk.VkClearDepthStencilValue(depth=1))
        black = vk.VkClearValue(color=vk.VkClearColorValue(float32=[0, 0, 0, 0]))
        area = vk.VkRect2D(vk.VkOffset2D(0, 0), vk.VkExtent2D(size, size))
        begin = vk.VkRenderPassBeginInfo(
            renderPass=render_pass,
            framebuffer=vk.vkCreateFramebuffer(self.device, create, None),
            renderArea=area,
            pClearValues=[far, black, black],
        )
        pipeline = self._graphics(vertex, pixel, attributes, layout, render_pass, area, samples)
        buffers = [self._buffer(a, vk.VK_BUFFER_USAGE_VERTEX_BUFFER_BIT)[0] for a in attributes]
        point = vk.VK_PIPELINE_BIND_POINT_GRAPHICS
        self._wait(commands)
        vk.vkCmdBeginRenderPass(commands, begin, vk.VK_SUBPASS_CONTENTS_INLINE)
        vk.vkCmdBindPipeline(commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [descriptors], 0, None)
        vk.vkCmdBindVertexBuffers(commands, 0, len(buffers), buffers, [0] * len(buffers))
        vk.vkCmdDraw(commands, len(attributes[0]), 1, 0, 0)
        vk.vkCmdEndRenderPass(commands)
        self._wait(commands)
        result, mapped = self._buffer(np.zeros((size, size, 4), np.uint8), TRANSFER)
        vk.vkCmdCopyImageToBuffer(commands, images[-1], GENERAL, result, 1, [_region(size, 0)])
        self._finish(commands)
        return mapped.reshape(size, size, 4)

    def _wait(self, commands, *images):
        every = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        written, read = vk.VK_ACCESS_MEMORY_WRITE_BIT, vk.VK_ACCESS_MEMORY_READ_BIT
        memory = [vk.VkMemoryBarrier(srcAccessMask=written, dstAccessMask=read | written)]
        barriers = (1, memory, 0, None, len(images), list(images) or None)
        vk.vkCmdPipelineBarrier(commands, every, every, 0, *barriers)

    def _image(self, commands, size, format, usage, samples=1, levels=1):
        create = vk.VkImageCreateInfo(
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=format,
            extent=vk.VkExtent3D(size, size, 1),
            mipLevels=levels,
            arrayLayers=1,
            samples=samples,
            usage=usage,
        )
        image = vk.vkCreateImage(self.device, create, None)
        needed = vk.vkGetImageMemoryRequirements(self.device, image).size
        memory = vk.vkAllocateMemory(
            self.device, vk.VkMemoryAllocateInfo(allocationSize=needed), None
        )
        vk.vkBindImageMemory(self.device, image, memory, 0)
        aspect = vk.VK_IMAGE_ASPECT_DEPTH_BIT if format == DEPTH else vk.VK_IMAGE_ASPECT_COLOR_BIT
        whole = {
            "image": image,
            "subresourceRange": vk.VkImageSubresourceRange(aspect, 0, levels, 0, 1),
        }
        self._wait(commands, vk.VkImageMemoryBarrier(newLayout=GENERAL, **whole))
        create = vk.VkImageViewCreateInfo(viewType=vk.VK_IMAGE_VIEW_TYPE_2D, format=format, **whole)
        return image, vk.vkCreateImageView(self.device, create, None)

    def _texture(self, commands, mips):
        usage = vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
        image, view = self._image(commands, len(mips[0]), RGBA, usage, levels=len(mips))
        for level, texels in enumerate(mips):
            source, regions = self._buffer(texels, TRANSFER)[0], [_region(len(texels), level)]
            vk.vkCmdCopyBufferToImage(commands, source, image, GENERAL, 1, regions)
        create = vk.VkSamplerCreateInfo(
            magFilter=vk.VK_FILTER_LINEAR,
            minFilter=vk.VK_FILTER_LINEAR,
            mipmapMode=vk.VK_SAMPLER_MIPMAP_MODE_LINEAR,
            maxLod=1000,
        )
        both = vk.VkDescriptorImageInfo(
            vk.vkCreateSampler(self.device, create, None), view, GENERAL
        )
        types = (vk.VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, vk.VK_DESCRIPTOR_TYPE_SAMPLER)
        return self._describe([(type, {"pImageInfo": [both]}) for type in types], PIXEL)

    def _render_pass(self, kinds):
        attachments = [
            vk.VkAttachmentDescription(
                format=format,
                samples=samples,
                loadOp=vk.VK_ATTACHMENT_LOAD_OP_CLEAR,
                initialLayout=GENERAL,
                finalLayout=GENERAL,
            )
            for format, _, samples in kinds
        ]
        depth, colour, *resolve = (vk.VkAttachmentReference(n, GENERAL) for n in range(len(kinds)))
        subpass = vk.VkSubpassDescription(
            pColorAttachments=[colour],
            pResolveAttachments=resolve or None,
            pDepthStencilAttachment=depth,
        )
        create = vk.VkRenderPassCreateInfo(pAttachments=attachments, pSubpasses=[subpass])
        return vk.vkCreateRenderPass(self.device, create, None)

    def _graphics(self, vertex, pixel, attributes, layout, render_pass, area, samples):
        size, numbered = area.extent.width, list(enumerate(attributes))
        stages = [self._stage(vertex, VERTEX), self._stage(pixel, PIXEL)]
        create = vk.VkGraphicsPipelineCreateInfo(
            pStages=stages,
            pVertexInputState=vk.VkPipelineVertexInputStateCreateInfo(
                pVertexBindingDescriptions=[
                    vk.VkVertexInputBindingDescription(n, a[0].nbytes) for n, a in numbered
                ],
                pVertexAttributeDescriptions=[
                    vk.VkVertexInputAttributeDescription(n, n, FLOATS[a.shape[1]])
                    for n, a in numbered
                ],
            ),
            pInputAssemblyState=vk.VkPipelineInputAssemblyStateCreateInfo(
                topology=vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST
            ),
            pViewportState=vk.VkPipelineViewportStateCreateInfo(
                pViewports=[vk.VkViewport(0, size, size, -size, 0, 1)], pScissors=[area]
            ),
            pRasterizationState=vk.VkPipelineRasterizationStateCreateInfo(lineWidth=1),
            pMultisampleState=vk.VkPipelineMultisampleStateCreateInfo(rasterizationSamples=samples),
            pDepthStencilState=vk.VkPipelineDepthStencilStateCreateInfo(
                depthTestEnable=True, depthWriteEnable=True, depthCompareOp=vk.VK_COMPARE_OP_LESS
            ),
            pColorBlendState=vk.VkPipelineColorBlendStateCreateInfo(
                pAttachments=[vk.VkPipelineColorBlendAttachmentState(colorWriteMask=15)]
            ),
            layout=layout,
            renderPass=render_pass,
        )
        return vk.vkCreateGraphicsPipelines(self.device, None, 1, [create], None)[0]


def _region(size, level):
    layers = vk.VkImageSubresourceLayers(vk.VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1)
    return vk.VkBufferImageCopy(imageSubresource=layers, imageExtent=vk.VkExtent3D(size, size, 1))
