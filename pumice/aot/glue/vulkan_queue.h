/* A queue whose commands run one after another. Each is submitted at once, in a command buffer of a
   ring, and a timeline semaphore counts those that have ended. */

#define PM_RING 64

typedef struct {
  VkHandle device, queue, pool, counter, ring[PM_RING];
  uint64_t submitted;
} pm_queue;

static pm_status pm_queue_open(pm_queue *queue, VkHandle device, uint32_t family) {
  queue->device = device;
  pm_vk.vkGetDeviceQueue(device, family, 0, &queue->queue);
  PM_TRY(PM_VK(vkCreateCommandPool, device,
               &PM_NEW(VkCommandPoolCreateInfo, .queueFamilyIndex = family,
                       .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT),
               NULL, &queue->pool));
  PM_TRY(PM_VK(vkAllocateCommandBuffers, device,
               &PM_NEW(VkCommandBufferAllocateInfo, .commandPool = queue->pool,
                       .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY, .commandBufferCount = PM_RING),
               queue->ring));
  const VkSemaphoreTypeCreateInfo type =
      PM_NEW(VkSemaphoreTypeCreateInfo, .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
  return PM_VK(vkCreateSemaphore, device, &PM_NEW(VkSemaphoreCreateInfo, .pNext = &type), NULL,
               &queue->counter);
}

static void pm_queue_close(pm_queue *queue) {
  if (!queue->device) return;
  pm_vk.vkDeviceWaitIdle(queue->device);
  pm_vk.vkDestroySemaphore(queue->device, queue->counter, NULL);
  pm_vk.vkDestroyCommandPool(queue->device, queue->pool, NULL);
}

/* Until so many commands have ended. */
static pm_status pm_queue_wait(pm_queue *queue, uint64_t count) {
  return PM_VK(vkWaitSemaphores, queue->device,
               &PM_NEW(VkSemaphoreWaitInfo, .semaphoreCount = 1, .pSemaphores = &queue->counter,
                       .pValues = &count),
               UINT64_MAX);
}

/* The place in the ring of the next command. */
static size_t pm_queue_place(const pm_queue *queue) { return queue->submitted % PM_RING; }

static pm_status pm_queue_begin(pm_queue *queue, VkHandle *commands) {
  if (queue->submitted >= PM_RING) PM_TRY(pm_queue_wait(queue, queue->submitted - PM_RING + 1));
  *commands = queue->ring[pm_queue_place(queue)];
  return PM_VK(vkBeginCommandBuffer, *commands,
               &PM_NEW(VkCommandBufferBeginInfo,
                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT));
}

/* Later commands, and the host, wait for this one and see what it wrote. */
static pm_status pm_queue_submit(pm_queue *queue, VkHandle commands) {
  const uint32_t stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  const uint32_t writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const uint32_t reads =
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT;
  pm_vk.vkCmdPipelineBarrier(
      commands, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
      &PM_NEW(VkMemoryBarrier, .srcAccessMask = writes, .dstAccessMask = reads | writes), 0, NULL,
      0, NULL);
  PM_TRY(PM_VK(vkEndCommandBuffer, commands));
  const uint64_t count = queue->submitted + 1;
  const VkTimelineSemaphoreSubmitInfo values =
      PM_NEW(VkTimelineSemaphoreSubmitInfo, .signalSemaphoreValueCount = 1,
             .pSignalSemaphoreValues = &count);
  PM_TRY(PM_VK(vkQueueSubmit, queue->queue, 1,
               &PM_NEW(VkSubmitInfo, .pNext = &values, .commandBufferCount = 1,
                       .pCommandBuffers = &commands, .signalSemaphoreCount = 1,
                       .pSignalSemaphores = &queue->counter),
               0));
  queue->submitted = count;
  return PM_OK;
}
