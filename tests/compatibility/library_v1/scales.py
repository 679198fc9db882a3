import pumice as pm


@pm.struct
class Item:
    count: pm.uint8
    weight: pm.float64


@pm.export(over="items", ndim={"rates": 2})
def weigh(items: pm.Array[Item], rates: pm.In[pm.float32], row: pm.int32):
    i = pm.global_id()
    items[i].weight += items[i].count * rates[row, i]
