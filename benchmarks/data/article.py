"""A model-written news article, for the workloads that need a longer text."""

ARTICLE = (
    "The town council voted on Tuesday to rebuild the footbridge over the river, which has been"
    " closed since a storm damaged it last winter. Engineers said that two of its piers had"
    " shifted and that a repair would cost almost as much as a new crossing. Work is to begin in"
    " April and should take nine months. Until then a free ferry will run every twenty minutes,"
    " and shop owners on the far bank may apply for help with their rent.\n\n"
    "The bridge, opened in 1911, carried about 4,300 people a day. Its closure has added nearly"
    " half an hour to the walk between the railway station and the hospital, and takings at the"
    ' Saturday market have fallen by 18%. "We\'ve lost the passing trade altogether," said a'
    ' greengrocer whose family has kept a stall there for three generations. "Nobody carries'
    ' potatoes the long way round."\n\n'
    "Councillors chose a lightweight steel arch over two cheaper designs, because it needs no"
    " supports in the riverbed and should withstand higher floods. It will be wide enough for"
    " cyclists and wheelchairs, with ramps replacing the notoriously slippery steps. The original"
    " cast-iron lanterns are to be restored and reinstalled. Opponents questioned the estimate of"
    " $6.2 million, recalling that the swimming pool's refurbishment overran its budget twice, and"
    " asked for quarterly reports on spending.\n\n"
    "Conservationists welcomed the plan but warned that kingfishers and otters breed just"
    " downstream. Piling will therefore pause from May to July, and an ecologist will inspect the"
    " site weekly. Residents can see the drawings at the library until the end of the month, and"
    " schoolchildren have been invited to suggest a name for the new crossing. "
)
